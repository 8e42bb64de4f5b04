; Vectors that irc has are worked on whole, and the others lane by lane.
@table = global { i8, <4 x i16> } { i8 1, <4 x i16> splat (i16 7) }

define <4 x i32> @whole(<4 x i32> %a, <4 x float> %f, i32 %lane) {
  %sum = add nsw <4 x i32> %a, <i32 1, i32 2, i32 3, i32 4>
  %unordered = fcmp ult <4 x float> %f, zeroinitializer
  %mask = sext <4 x i1> %unordered to <4 x i32>
  %turned = shufflevector <4 x i32> %sum, <4 x i32> poison, <4 x i32> <i32 3, i32 poison, i32 1, i32 0>
  %one = extractelement <4 x i32> %mask, i32 %lane
  %result = insertelement <4 x i32> %turned, i32 %one, i64 0
  ret <4 x i32> %result
}

define double @by_lanes(<3 x i16> %a, <2 x float> %pair) {
  %quotient = sdiv <3 x i16> %a, splat (i16 3)
  store <3 x i16> %quotient, ptr @table, align 2
  %bits = bitcast <2 x float> %pair to double
  ret double %bits
}
