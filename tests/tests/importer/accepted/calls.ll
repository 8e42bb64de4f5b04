%struct.Big = type { i8, [2 x i64] }

define void @copy(ptr noalias sret(%struct.Big) align 8 %out, ptr byval(%struct.Big) align 8 %in) alwaysinline {
  call void @copy(ptr sret(%struct.Big) align 8 %out, ptr byval(%struct.Big) align 8 %in)
  ret void
}

define internal zeroext i8 @small(i8 signext %char, i8 %one_byte_struct, i24 %three_byte_struct) {
  ret i8 %one_byte_struct
}

define i32 @main(i32 %argc, ptr %argv) {
  %pair = call { <2 x float>, float } @vector()
  %z = extractvalue { <2 x float>, float } %pair, 1
  %rounded = call float @llvm.round.f32(float %z)
  %unordered = fcmp ult float %rounded, 1.000000e+00
  call void %argv(i1 zeroext %unordered, i16 zeroext -1)
  %printed = call i32 (ptr, ...) @printf(ptr null, i32 %argc, double 1.0)
  %status = call i32 (i32, ...) @unprototyped(i32 %printed)
  ret i32 %status
}

declare { <2 x float>, float } @vector() #0
declare i64 @strlen(ptr) #1
declare i32 @printf(ptr noundef, ...)
declare i32 @unprototyped(...)

attributes #0 = { nounwind willreturn memory(none) }
attributes #1 = { nounwind willreturn memory(read) }
