%loop = type { %loop }
@a = global %loop zeroinitializer
@b = global [2 x i32] [i32 1]
@c = global ptr @missing
@c = global i32 0
int main() {}

define i32 @f(i64 %n) {
  %narrow = add i32 %n, 1
  %self = freeze i32 %self
  %sum = add i32 %absent, 1
  br label %nowhere

open:
  %sum = add i32 1, 1
}
