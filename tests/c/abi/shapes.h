// One type for each way in which the C convention passes a struct.
#pragma once
#ifndef LINKAGE
#define LINKAGE
#endif

typedef struct { char a, z; } TwoBytes;
typedef struct { union { char a, z; }; } OneByte;
typedef struct { char a, b, z; } ThreeBytes;
typedef struct { short a, b, z; } SixBytes;
typedef struct { char a, middle[9], z; } ElevenBytes;
typedef struct { float a, z; } TwoFloats;
typedef struct { float a, b, z; } ThreeFloats;
typedef struct { float a, b, c, z; } FourFloats;
typedef struct { double a, z; } TwoDoubles;
typedef struct { char a; double z; } IntThenFloat;
typedef struct { double a; short z; } FloatThenInt;
typedef struct { long a, z; } TwoLongs;
typedef struct { int a, middle[3], z; } TwentyBytes;
typedef struct { long a, middle[40], z; } Large;
typedef struct __attribute__((packed)) { char a; int z; } Packed;
typedef struct { _Alignas(32) int a; int z; } Aligned;
typedef struct { __int128 a, z; } TwoWide;
// The bytes of `z` are padding in the member that gives the union its LLVM type.
typedef union { struct { char a; long rest[2]; }; struct { int skipped, z; }; } Padded;

#define EACH_SHAPE(X)                                                                                          \
    X(OneByte) X(TwoBytes) X(ThreeBytes) X(SixBytes) X(ElevenBytes) X(TwoFloats) X(ThreeFloats) X(FourFloats)  \
    X(TwoDoubles) X(IntThenFloat) X(FloatThenInt) X(TwoLongs) X(TwentyBytes) X(Large) X(Packed) X(Aligned)     \
    X(TwoWide) X(Padded)

// Five integers and seven floats leave one register of each kind.
#define CROWD long i1, long i2, long i3, long i4, long i5, double d1, double d2, double d3, double d4, double d5, double d6, double d7

#define DECLARE(Shape)                   \
    LINKAGE Shape bump##Shape(Shape);    \
    LINKAGE long crowded##Shape(CROWD, Shape, Shape, int last);
EACH_SHAPE(DECLARE)

LINKAGE unsigned char narrow(signed char, unsigned char, short, unsigned short, _Bool, _BitInt(5));
LINKAGE __int128 wide(int, __int128, __int128, __int128, int);
