; What an optimizer computes ahead of its test may be poison, and loses its flags. The rest keep theirs.
declare void @may_exit(i32)

define i32 @f(ptr %p, i32 %x, i1 %safe) {
entry:
  %early = add nsw i32 %x, 1
  %shifted = shl i32 1, %x
  %past = getelementptr inbounds i32, ptr %p, i32 %x
  %before_call = mul nsw i32 %x, 3
  %passed = sub nsw i32 %x, 1
  call void @may_exit(i32 %passed)
  store i32 %before_call, ptr %p
  %poison = add nuw i32 %x, 2
  %frozen = freeze i32 %poison
  %kept = add nsw i32 %frozen, 4
  store i32 %kept, ptr %p
  %quotient = sdiv exact i32 %x, 8
  br i1 %safe, label %use, label %done
use:
  store i32 %shifted, ptr %past
  store i32 %quotient, ptr %p
  br label %done
done:
  %result = phi i32 [ %early, %use ], [ 0, %entry ]
  ret i32 %result
}
