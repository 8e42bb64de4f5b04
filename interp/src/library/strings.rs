//! `string.h`, `ctype.h`, and the conversions between numbers and strings.

use super::scan::{parse_float, parse_integer};
use super::{Call, Outcome, Step, int};
use crate::memory::Pointer;

fn compare(a: &[u8], b: &[u8]) -> Outcome {
    int(a.cmp(b) as i32)
}

fn found(start: Pointer, position: Option<usize>) -> Outcome {
    Outcome::Address(position.map(|at| start.plus(at as u64)).unwrap_or_default())
}

impl Call<'_, '_> {
    pub(super) fn strings(&mut self, name: &str, signature: &str) -> Step<Outcome> {
        Ok(match (name, signature) {
            ("strlen", "p>l") => Outcome::Number(self.text()?.len() as u64),
            ("strcmp", "pp>i") => compare(&self.text()?, &self.text()?),
            ("strcasecmp", "pp>i") => compare(&self.text()?.to_ascii_lowercase(), &self.text()?.to_ascii_lowercase()),
            ("strncmp", "ppl>i") => {
                let (a, b, most) = (self.pointer(), self.pointer(), self.number());
                compare(&self.text_within(a, most)?, &self.text_within(b, most)?)
            }
            ("memcmp" | "bcmp", "ppl>i") => {
                let (a, b, size) = (self.pointer(), self.pointer(), self.number());
                compare(&self.read(a, size)?, &self.read(b, size)?)
            }
            ("strcpy" | "strcat", "pp>p") | ("strncat", "ppl>p") => {
                let (to, from) = (self.pointer(), self.pointer());
                let most = if name == "strncat" { self.number() } else { u64::MAX };
                let end = if name == "strcpy" { 0 } else { self.text_within(to, u64::MAX)?.len() };
                let text = self.text_within(from, most)?;
                self.write_text(to.plus(end as u64), &text)?;
                Outcome::Address(to)
            }
            ("strncpy", "ppl>p") => {
                let (to, from, size) = (self.pointer(), self.pointer(), self.number());
                self.state.memory.check(self.module, to, size, 1)?;
                let mut text = self.text_within(from, size)?;
                text.resize(size as usize, 0);
                self.write(to, &text)?;
                Outcome::Address(to)
            }
            ("strdup", "p>p") => {
                let text = [self.text()?, vec![0]].concat();
                Outcome::Address(self.state.copy_to_heap(&text)?)
            }
            ("strchr" | "strrchr", "pi>p") => {
                let (start, wanted) = (self.pointer(), self.number() as u8);
                let text = [self.text_within(start, u64::MAX)?, vec![0]].concat();
                let mut positions = (0..text.len()).filter(|&at| text[at] == wanted);
                found(start, if name == "strchr" { positions.next() } else { positions.next_back() })
            }
            ("memchr", "pil>p") => {
                let (start, wanted, size) = (self.pointer(), self.number() as u8, self.number());
                found(start, self.read(start, size)?.iter().position(|&byte| byte == wanted))
            }
            ("strstr", "pp>p") => {
                let (start, wanted) = (self.pointer(), self.text()?);
                let text = self.text_within(start, u64::MAX)?;
                found(start, (0..=text.len()).find(|&at| text[at..].starts_with(&wanted)))
            }
            ("strspn" | "strcspn", "pp>l") => {
                let (text, set) = (self.text()?, self.text()?);
                Outcome::Number(text.iter().take_while(|byte| set.contains(byte) == (name == "strspn")).count() as u64)
            }
            ("strtok", "pp>p") => self.next_token()?,
            ("atoi", "p>i") => int(parse_integer(&self.text()?, 10, true).0 as i32),
            ("atol" | "atoll", "p>l") => Outcome::Number(parse_integer(&self.text()?, 10, true).0),
            ("atof", "p>d") => Outcome::Number(parse_float(&self.text()?, true).0),
            ("strtol" | "strtoll" | "strtoul" | "strtoull", "ppi>l") | ("strtod", "pp>d") | ("strtof", "pp>f") => {
                let (start, end) = (self.pointer(), self.pointer());
                let text = self.text_within(start, u64::MAX)?;
                let (bits, length) = match name {
                    "strtod" | "strtof" => parse_float(&text, name == "strtod"),
                    _ => parse_integer(&text, self.int(), !name.contains('u')),
                };
                if end.address != 0 {
                    self.store_pointer(end, start.plus(length as u64))?;
                }
                Outcome::Number(bits)
            }
            ("tolower" | "toupper", "i>i") => {
                let code = self.int();
                let convert = if name == "tolower" { u8::to_ascii_lowercase } else { u8::to_ascii_uppercase };
                int(u8::try_from(code).map_or(code, |byte| convert(&byte).into()))
            }
            (_, "i>i") if let Some(test) = class(name) => {
                int(u8::try_from(self.int()).is_ok_and(|byte| test(&byte)).into())
            }
            ("sprintf", "pp.>i") | ("snprintf", "plp.>i") => {
                let to = self.pointer();
                let room = if name == "snprintf" { self.number() as usize } else { usize::MAX };
                let text = self.format()?;
                if room > 0 {
                    self.write_text(to, &text[..text.len().min(room - 1)])?;
                }
                int(text.len() as i32)
            }
            ("sscanf", "pp.>i") => {
                let text = self.text()?;
                int(self.scan(&text)?.0)
            }
            _ => Outcome::Unknown,
        })
    }

    fn next_token(&mut self) -> Step<Outcome> {
        let (given, separators) = (self.pointer(), self.text()?);
        let start = if given.address == 0 { self.state.process.token } else { given };
        let text = self.text_within(start, u64::MAX)?;
        let first = text.iter().position(|byte| !separators.contains(byte));
        let end = first.and_then(|first| (first..text.len()).find(|&at| separators.contains(&text[at])));
        if let Some(end) = end {
            self.write(start.plus(end as u64), &[0])?;
        }
        self.state.process.token = start.plus(end.map_or(text.len(), |end| end + 1) as u64);
        Ok(found(start, first))
    }
}

pub(super) fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn class(name: &str) -> Option<fn(&u8) -> bool> {
    Some(match name {
        "isalpha" => u8::is_ascii_alphabetic,
        "isalnum" => u8::is_ascii_alphanumeric,
        "isdigit" => u8::is_ascii_digit,
        "isxdigit" => u8::is_ascii_hexdigit,
        "islower" => u8::is_ascii_lowercase,
        "isupper" => u8::is_ascii_uppercase,
        "ispunct" => u8::is_ascii_punctuation,
        "isspace" => is_space,
        _ => return None,
    })
}
