//! `getopt` and `getopt_long`.

use super::files::ERROR;
use super::{Call, FAILURE, Outcome, Step, int};
use crate::memory::Pointer;
use irc_ir::Type;

/// An option that was found in an argument.
struct Found {
    /// What `getopt` returns for it.
    code: i32,
    /// Where in the argument its value starts, if it is there.
    value_at: Option<usize>,
    needs_value: bool,
}

impl Call<'_, '_> {
    pub(super) fn options(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        if !matches!((name, signature), ("getopt", "ipp>i") | ("getopt_long", "ipppp>i")) {
            return Ok(Outcome::Unknown);
        }
        let (count, vector, letters) = (self.int().max(0) as u64, self.pointer(), self.text()?);
        let table = (name == "getopt_long").then(|| (self.pointer(), self.pointer()));
        let first = self.variable("optind")?;
        let first = (self.load(Type::I32, first)?.address.max(1)).min(count);
        let mut words = (first..count).map(|at| self.load(Type::PTR, vector.plus(8 * at))).collect::<Step<Vec<_>>>()?;
        let texts = words.iter().map(|&word| self.text_within(word, u64::MAX)).collect::<Step<Vec<_>>>()?;
        let Some(at) = texts.iter().position(|text| text.len() > 1 && text[0] == b'-') else { return Ok(FAILURE) };
        let found = match (texts[at].strip_prefix(b"--"), table) {
            (Some([]), _) => Some(Found { code: -1, value_at: None, needs_value: false }),
            (Some(long), Some((table, index))) => self.long_option(long, table, index)?,
            _ => self.short_option(&texts[at], &letters),
        };
        let is_separate = found.as_ref().is_some_and(|found| found.needs_value && found.value_at.is_none());
        let value = match &found {
            Some(Found { value_at: Some(start), .. }) => Some(words[at].plus(*start as u64)),
            _ => words.get(at + 1).copied().filter(|_| is_separate),
        };
        // The option moves in front of the operands that came before it, so that those are left at the end.
        let is_finished = self.state.process.option_letters == 0;
        let used = usize::from(is_finished) + usize::from(is_separate && value.is_some());
        words[..at + used].rotate_right(used);
        for (position, word) in (first..).zip(words) {
            self.store_pointer(vector.plus(8 * position), word)?;
        }
        let next = first as u32 + used as u32;
        let (optind, optarg) = (self.variable("optind")?, self.variable("optarg")?);
        self.write(optind, &next.to_le_bytes())?;
        self.store_pointer(optarg, value.unwrap_or_default())?;
        match found.filter(|_| !is_separate || value.is_some()) {
            Some(found) => Ok(int(found.code)),
            None if letters.starts_with(b":") => Ok(int(if is_separate { b':' } else { b'?' }.into())),
            None => self.put(ERROR, &[b"invalid use of the option ", &texts[at][..], b"\n"].concat(), int(b'?'.into())),
        }
    }

    fn short_option(&mut self, word: &[u8], letters: &[u8]) -> Option<Found> {
        let position = (1 + self.state.process.option_letters).min(word.len() - 1);
        let (letter, has_rest) = (word[position], position + 1 < word.len());
        let known = letters.iter().position(|&known| known == letter && known != b':');
        let colons = known.map_or(0, |at| letters[at + 1..].iter().take_while(|&&byte| byte == b':').count());
        self.state.process.option_letters = if has_rest && colons == 0 { position } else { 0 };
        let value_at = (colons > 0 && has_rest).then_some(position + 1);
        known.map(|_| Found { code: letter.into(), value_at, needs_value: colons == 1 })
    }

    /// Each row of the table is a `struct option`: the name, whether it has a value, the flag to set, and the code.
    fn long_option(&mut self, word: &[u8], table: Pointer, index: Pointer) -> Step<Option<Found>> {
        let wanted = word.split(|&byte| byte == b'=').next().unwrap_or_default();
        let mut names = Vec::new();
        while let name @ Pointer { address: 1.., .. } = self.load(Type::PTR, table.plus(32 * names.len() as u64))? {
            names.push(self.text_within(name, u64::MAX)?);
        }
        let abbreviated = || names.iter().position(|name| name.starts_with(wanted));
        let Some(number) = names.iter().position(|name| name == wanted).or_else(abbreviated) else { return Ok(None) };
        let row = table.plus(32 * number as u64);
        let (flag, code) = (self.load(Type::PTR, row.plus(16))?, self.load(Type::I32, row.plus(24))?.address as i32);
        for (to, value) in [(flag, code), (index, number as i32)].into_iter().filter(|(to, _)| to.address != 0) {
            self.write(to, &value.to_le_bytes())?;
        }
        Ok(Some(Found {
            code: if flag.address == 0 { code } else { 0 },
            value_at: (wanted.len() < word.len()).then_some(wanted.len() + 3),
            needs_value: self.load(Type::I32, row.plus(8))?.address == 1,
        }))
    }
}
