//! Calls of the C library, which the optimizer cannot see into, and which follow C's convention.

use super::function::{Ty, Writer};
use irc_ir::Type;

pub const DECLARATIONS: &str = "
struct Division { quotient: i32, remainder: i32 }
extern fn @div(i32, i32) -> Division total
extern fn @ffsll(i64) -> i32 total
extern fn @copysignf(f32, f32) -> f32 total
extern fn @strnlen(ptr, i64) -> i64 effect_free nothrow terminates
extern fn @memfrob(ptr, i64) -> ptr nothrow terminates
";

/// Definitions of the externs that a module declares, which do what the C library's do.
pub fn definitions_for(text: &str) -> String {
    let is_declared =
        |definition: &&str| definition.split('(').next().is_some_and(|name| text.contains(&format!("extern {name}(")));
    DEFINITIONS.split("export ").filter(is_declared).map(|definition| format!("export {definition}")).collect()
}

const DEFINITIONS: &str = "
export fn @div(%a: i32, %b: i32) -> Division { entry:
  %q: i32 = sdiv.unchecked %a, %b  %r: i32 = srem.unchecked %a, %b  %both: Division = make %q, %r  ret %both }
export fn @ffsll(%x: i64) -> i32 { entry:
  %zeros: i64 = ctz %x  %next: i64 = add %zeros, 1  %place: i64 = urem %next, 65  %r: i32 = trunc %place  ret %r }
export fn @copysignf(%x: f32, %y: f32) -> f32 { entry:
  %size: f32 = fabs %x  %negated: f32 = fneg %size  %bits: i32 = bitcast %y  %is_negative: bool = slt %bits, 0
  %r: f32 = select %is_negative, %negated, %size  ret %r }
export fn @strnlen(%p: ptr, %most: i64) -> i64 { entry: jump test(0)
  test(%i: i64): %more: bool = ult %i, %most  br %more, look, done
  look: %at: ptr = offset %p, i8, %i  %byte: i8 = load %at  %next: i64 = add %i, 1  %ends: bool = eq %byte, 0  br %ends, done, test(%next)
  done: ret %i }
export fn @memfrob(%p: ptr, %size: i64) -> ptr { entry: jump test(0)
  test(%i: i64): %more: bool = ult %i, %size  br %more, flip, done
  flip: %at: ptr = offset %p, i8, %i  %old: i8 = load %at  %new: i8 = xor %old, 42  store %at, %new  %next: i64 = add %i, 1  jump test(%next)
  done: ret %p }
";

impl Writer<'_> {
    pub fn call_extern(&mut self) {
        const F32: Ty = Ty::Scalar(Type::F32);
        self.cost += 200 * self.trips;
        let (ty, call) = match self.random.u8(..5) {
            0 => {
                let (dividend, divisor) = (self.any(Ty::I32), self.random.i32(1..100));
                let both = self.temporary("Division", format!("call @div({dividend}, {divisor}i32)"));
                (Ty::I32, format!("get {both}, {}", self.pick(&["quotient", "remainder"])))
            }
            1 => (Ty::I32, format!("call @ffsll({})", self.any(Ty::I64))),
            2 => {
                let (size, sign) = (self.any(F32), self.any(F32));
                (F32, format!("call @copysignf({size}, {})", self.without_nan(F32, sign)))
            }
            3 => (Ty::I64, format!("call @strnlen({}, {})", self.any(Ty::Bytes), self.pick(&[3, 32]))),
            _ => {
                let (bytes, size) = (self.any(Ty::Bytes), self.pick(&[1, 8, 32]));
                return self.line(format!("call @memfrob({bytes}, {size})"));
            }
        };
        self.define(ty, call);
    }
}
