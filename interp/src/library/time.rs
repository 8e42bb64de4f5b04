//! Clocks. They advance by a millisecond at each reading, so a program prints the same times however it is optimized.

use super::{Call, Outcome, Step, int};

#[derive(Default)]
pub(super) struct Clock {
    milliseconds: u64,
}

impl Call<'_, '_> {
    pub(super) fn time(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        let now = self.state.process.clock.milliseconds + 1;
        let parts = |per_millisecond: u64| [now / 1000, now % 1000 * per_millisecond].map(u64::to_le_bytes).concat();
        let (to, bytes, result) = match (name, signature) {
            ("clock", ">l") => (None, Vec::new(), Outcome::Number(now * 1000)),
            ("time", "p>l") => (Some(self.pointer()), parts(0)[..8].into(), Outcome::Number(now / 1000)),
            ("gettimeofday", "pp>i") => (Some(self.pointer()), parts(1000), int(0)),
            ("clock_gettime", "ip>i") => (Some((self.int(), self.pointer()).1), parts(1_000_000), int(0)),
            _ => return Ok(Outcome::Unknown),
        };
        self.state.process.clock.milliseconds = now;
        to.filter(|to| to.address != 0).map_or(Ok(()), |to| self.write(to, &bytes)).map(|()| result)
    }
}
