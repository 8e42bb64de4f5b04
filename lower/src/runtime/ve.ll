; What the launcher of NEC's Vector Engine supplies.

declare void @irc_barrier(ptr) convergent

declare i64 @irc_shuffle(ptr, i64, i64) convergent
