//! Changes to whole words and lines. Changes to bytes seldom leave a module valid, and so seldom reach the optimizer.

use fastrand::Rng;

/// Words that can stand for each other, in one language or the other.
const KINDS: [&str; 9] = [
    "0 1 -1 2 3 7 8 31 32 63 64 127 -128 255 4096 65536 2147483647 -2147483648 4294967296 9223372036854775807",
    "i8 i16 i32 i64 bool i1 i24 i128 ptr",
    "f16 bf16 f32 f64",
    "float double",
    "add sub mul and or xor shl lshr ashr sdiv udiv srem urem smin umax add.nsw mul.nuw sdiv.exact shl.unchecked",
    "eq ne slt sle sgt sge ult ule ugt uge",
    "fadd fsub fmul fdiv fmin fmax",
    "zext sext trunc bitcast ptrtoint inttoptr sitofp fptoui",
    "inline noinline opaque total consistent effect_free nothrow terminates convergent",
];

/// The text with one change. The same seed gives the same change.
fn mutate(text: &str, seed: u32) -> Option<String> {
    let random = &mut Rng::with_seed(seed.into());
    match random.u8(..8) {
        0 => change_pieces(text.split_inclusive("\n}\n").collect(), random),
        1 | 2 => change_pieces(text.split_inclusive('\n').collect(), random),
        _ => change_word(text, random),
    }
}

/// Drops, repeats or moves one.
fn change_pieces(mut pieces: Vec<&str>, random: &mut Rng) -> Option<String> {
    let from = random.choice(0..pieces.len())?;
    let to = (from + random.usize(..16)).saturating_sub(8).min(pieces.len() - 1);
    match random.u8(..3) {
        0 => _ = pieces.remove(from),
        1 => pieces.insert(to, pieces[from]),
        _ => pieces.swap(from, to),
    }
    Some(pieces.concat())
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "%@_.-".contains(letter)
}

/// Puts a word of the same kind in the place of another, once or everywhere.
fn change_word(text: &str, random: &mut Rng) -> Option<String> {
    let mut pieces: Vec<(&str, &str)> = text
        .split_inclusive(|letter| !is_in_word(letter))
        .map(|piece| piece.split_at(piece.trim_end_matches(|letter| !is_in_word(letter)).len()))
        .collect();
    let words: Vec<usize> = (0..pieces.len()).filter(|&at| !pieces[at].0.is_empty()).collect();
    let at = *random.choice(&words)?;
    let old = pieces[at].0;
    let is_of_kind = |kind: &&str| kind.split(' ').any(|word| word == old);
    let kind = if old.parse::<i64>().is_ok() { Some(KINDS[0]) } else { KINDS.into_iter().find(is_of_kind) };
    let sigil = |word: &str| word.chars().next().filter(|first| "%@".contains(*first));
    let rivals: Vec<&str> = match kind {
        Some(kind) => kind.split(' ').collect(),
        None if old.starts_with('%') && random.u8(..4) == 0 => KINDS[0].split(' ').collect(),
        None => {
            let near = &pieces[at.saturating_sub(150)..pieces.len().min(at + 50)];
            near.iter().map(|piece| piece.0).filter(|word| !word.is_empty() && sigil(word) == sigil(old)).collect()
        }
    };
    let new = random.choice(rivals)?;
    if kind.is_some() && random.bool() {
        pieces.iter_mut().filter(|piece| piece.0 == old).for_each(|piece| piece.0 = new);
    }
    pieces[at].0 = new;
    Some(pieces.into_iter().flat_map(|(word, rest)| [word, rest]).collect())
}

/// Changes the first `size` of `bytes` in place, and gives their new number. One change in four is left to `change_bytes`.
pub fn mutate_input(
    bytes: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
    change_bytes: fn(&mut [u8], usize, usize) -> usize,
) -> usize {
    let text = str::from_utf8(&bytes[..size]).ok().filter(|_| !seed.is_multiple_of(4));
    match text.and_then(|text| mutate(text, seed)).filter(|text| text.len() <= most) {
        Some(text) => {
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => change_bytes(bytes, size, most),
    }
}
