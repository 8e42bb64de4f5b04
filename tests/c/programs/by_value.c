// Both sides of the C convention in one module, where irc is free to choose another.
#define LINKAGE static
#include "../abi/callee.c"
#include "../abi/caller.c"
