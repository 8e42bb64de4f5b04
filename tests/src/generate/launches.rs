//! Kernels whose threads each call a random function, and their launches.

use super::function::{Conduct, Signature, Ty, Writer};
use fastrand::Rng;

/// Writes `@kernel{number}`, in which each thread works on eight bytes of its own.
pub fn kernel(random: &mut Rng, callees: &[Signature], number: usize) -> String {
    let conduct = Conduct { shares: false, throws: random.u8(..3) == 0 };
    let (name, result) = (format!("thread{number}"), [Ty::I64, Ty::I64, Ty::Gapped, Ty::Halves][random.usize(..4)]);
    let signature = Signature { name, params: vec![Ty::I64; 3], result: Some(result), conduct, ..Signature::default() };
    let old = ["load %own", "const 5"][random.usize(..2)];
    // The bits of a NaN must not be seen, so only the integer among the halves is kept.
    let store =
        if result == Ty::Halves { "%kept: i32 = get %new, count  store %own, %kept" } else { "store %own, %new" };
    let method = Writer::new(random, callees, &signature).method().0;
    format!(
        "{method}
kernel fn @kernel{number}(%data: ptr, %argument: i64) {{
entry:
  %block: i64 = block_id x  %size: i64 = block_dim x  %thread: i64 = thread_id x
  %first: i64 = mul %block, %size  %i: i64 = add %first, %thread
  %own: ptr = offset %data, i64, %i
  %old: i64 = {old}
  %new: {result} = call @thread{number}(%old, %argument, %i)
  {store}
  ret
}}
"
    )
}

impl Writer<'_> {
    /// After a throw the device's bytes are unspecified, so they are then left there.
    pub fn launch(&mut self, kernels: usize) {
        let (from, to, buffer) = (self.any(Ty::Bytes), self.any(Ty::Bytes), self.temporary("ptr", "device_alloc 32"));
        self.line(format!("to_device {buffer}, {from}, 32"));
        let launch = |writer: &mut Self| {
            let (number, argument) = (writer.random.usize(..kernels), writer.any(Ty::I64));
            let sizes = writer.pick(&["1 block 4", "1 block 4", "2 block 2", "1 block 3"]);
            format!("launch @kernel{number}({buffer}, {argument}) grid {sizes}")
        };
        if self.one_in(3) {
            let first = launch(self);
            self.line(first);
        }
        let last = launch(self);
        let has_ended = self.define(Ty::BOOL, last);
        self.when(&has_ended, |writer| writer.line(format!("to_host {to}, {buffer}, 32")));
        self.line(format!("device_free {buffer}"));
        let shown = self.temporary("[i64; 4]", format!("load {to}"));
        (0..4).for_each(|index| _ = self.define(Ty::I64, format!("get {shown}, {index}")));
        self.show();
    }
}
