; `f16` and `bf16` by way of `double`, with no help from the processor or from a compiler's support library. A format is
; given by the number of its fraction's bits and by the bias of its exponent.

define internal double @irc.power_of_two(i64 %exponent) alwaysinline #0 {
  %biased = add i64 %exponent, 1023
  %bits = shl i64 %biased, 52
  %power = bitcast i64 %bits to double
  ret double %power
}

define internal double @irc.widen_half(i16 %half, i64 %fraction_bits, i64 %bias) alwaysinline #0 {
  %bits = zext i16 %half to i64
  %magnitude = and i64 %bits, 32767
  %shift = sub i64 52, %fraction_bits
  %moved = shl i64 %magnitude, %shift
  %excess = sub i64 1023, %bias
  %rebias = shl i64 %excess, 52
  %normal = add i64 %moved, %rebias
  %special = or i64 %moved, 9218868437227405312
  %units = uitofp i64 %magnitude to double
  %depth = add i64 %bias, %fraction_bits
  %unit_exponent = sub i64 1, %depth
  %unit = call double @irc.power_of_two(i64 %unit_exponent)
  %tiny = fmul double %units, %unit
  %subnormal = bitcast double %tiny to i64
  %exponent = lshr i64 %magnitude, %fraction_bits
  %greatest = lshr i64 32767, %fraction_bits
  %is_subnormal = icmp eq i64 %exponent, 0
  %is_special = icmp eq i64 %exponent, %greatest
  %finite = select i1 %is_subnormal, i64 %subnormal, i64 %normal
  %unsigned = select i1 %is_special, i64 %special, i64 %finite
  %sign_bit = lshr i64 %bits, 15
  %sign = shl i64 %sign_bit, 63
  %signed = or i64 %unsigned, %sign
  %wide = bitcast i64 %signed to double
  ret double %wide
}

; Rounds to nearest, and to even on a tie.
define internal i16 @irc.narrow_half(double %wide, i64 %fraction_bits, i64 %bias) alwaysinline #0 {
  %bits = bitcast double %wide to i64
  %magnitude = and i64 %bits, 9223372036854775807
  %excess = sub i64 1023, %bias
  %rebias = shl i64 %excess, 52
  %rebiased = sub i64 %magnitude, %rebias
  %shift = sub i64 52, %fraction_bits
  %kept = lshr i64 %rebiased, %shift
  %odd = and i64 %kept, 1
  %below_half = lshr i64 2251799813685247, %fraction_bits
  %nudge = add i64 %below_half, %odd
  %nudged = add i64 %rebiased, %nudge
  %rounded = lshr i64 %nudged, %shift
  %greatest = lshr i64 32767, %fraction_bits
  %infinity = shl i64 %greatest, %fraction_bits
  %overflows = icmp ugt i64 %rounded, %infinity
  %normal = select i1 %overflows, i64 %infinity, i64 %rounded
  ; Added to a number whose last place is the least subnormal, it is rounded by the processor.
  %depth = add i64 %bias, %fraction_bits
  %anchor_exponent = sub i64 53, %depth
  %anchor = call double @irc.power_of_two(i64 %anchor_exponent)
  %absolute = bitcast i64 %magnitude to double
  %anchored = fadd double %absolute, %anchor
  %anchored_bits = bitcast double %anchored to i64
  %subnormal = and i64 %anchored_bits, 32767
  %is_subnormal = icmp slt i64 %rebiased, 4503599627370496
  %number = select i1 %is_subnormal, i64 %subnormal, i64 %normal
  %is_nan = fcmp uno double %wide, 0.0
  %unsigned = select i1 %is_nan, i64 32767, i64 %number
  %sign_bit = lshr i64 %bits, 63
  %sign = shl i64 %sign_bit, 15
  %signed = or i64 %unsigned, %sign
  %half = trunc i64 %signed to i16
  ret i16 %half
}

; A sum whose last bit is set if it is not exact, so that rounding it again is as good as rounding once.
define internal double @irc.add_to_odd(double %a, double %b) alwaysinline #0 {
  %sum = fadd double %a, %b
  %from_b = fsub double %sum, %a
  %from_a = fsub double %sum, %from_b
  %lost_a = fsub double %a, %from_a
  %lost_b = fsub double %b, %from_b
  %lost = fadd double %lost_a, %lost_b
  %bits = bitcast double %sum to i64
  %lost_bits = bitcast double %lost to i64
  %signs = xor i64 %bits, %lost_bits
  %step = ashr i64 %signs, 63
  %toward_zero = add i64 %bits, %step
  %odd_bits = or i64 %toward_zero, 1
  %odd = bitcast i64 %odd_bits to double
  %is_inexact = fcmp one double %lost, 0.0
  %result = select i1 %is_inexact, double %odd, double %sum
  ret double %result
}

; The same for an integer, signed or not, that may have more bits than a double holds.
define internal i64 @irc.shorten_to_odd(i64 %integer, i1 %is_signed) alwaysinline #0 {
  %low = and i64 %integer, 4095
  %is_inexact = icmp ne i64 %low, 0
  %sticky = select i1 %is_inexact, i64 4096, i64 0
  %high = and i64 %integer, -4096
  %odd = or i64 %high, %sticky
  %least = select i1 %is_signed, i64 -4503599627370496, i64 0
  %distance = sub i64 %integer, %least
  %fits = icmp ult i64 %distance, 9007199254740992
  %result = select i1 %fits, i64 %integer, i64 %odd
  ret i64 %result
}
