//! Shell patterns, as `.sourceignore` and the trimming forms of a placeholder use them. `*` also matches `/`.

enum Piece {
    Any,
    One { ranges: Vec<(char, char)>, negated: bool },
}

/// The lengths, in characters and shortest first, of the non-empty prefixes of `text` that match.
/// A malformed pattern matches nothing. All prefixes are tried in one sweep, so no pattern takes exponential time.
pub(crate) fn matching_prefixes(pattern: &[char], text: &[char]) -> Vec<usize> {
    let Some(pieces) = parse(pattern) else { return Vec::new() };
    let mut matches = vec![false; text.len() + 1];
    matches[0] = true;
    for piece in pieces {
        match piece {
            Piece::Any => (1..matches.len()).for_each(|end| matches[end] |= matches[end - 1]),
            Piece::One { ranges, negated } => {
                for (at, c) in text.iter().enumerate().rev() {
                    matches[at + 1] =
                        matches[at] && ranges.iter().any(|(low, high)| (low..=high).contains(&c)) != negated;
                }
                matches[0] = false;
            }
        }
    }
    (1..matches.len()).filter(|end| matches[*end]).collect()
}

fn parse(mut rest: &[char]) -> Option<Vec<Piece>> {
    let exactly = |c: char| Piece::One { ranges: vec![(c, c)], negated: false };
    let mut pieces = Vec::new();
    while let Some(c) = rest.split_off_first() {
        pieces.push(match c {
            '*' => Piece::Any,
            '?' => Piece::One { ranges: Vec::new(), negated: true },
            '\\' => exactly(*rest.split_off_first()?),
            '[' => class(&mut rest)?,
            c => exactly(*c),
        });
    }
    Some(pieces)
}

fn class(rest: &mut &[char]) -> Option<Piece> {
    let eat = |rest: &mut &[char], c: char| rest.first() == Some(&c) && rest.split_off_first().is_some();
    let bound = |rest: &mut &[char]| match rest.split_off_first()? {
        '-' | ']' => None,
        '\\' => rest.split_off_first().copied(),
        c => Some(*c),
    };
    let (negated, mut ranges) = (eat(rest, '^'), Vec::new());
    while ranges.is_empty() || !eat(rest, ']') {
        let low = bound(rest)?;
        ranges.push((low, if eat(rest, '-') { bound(rest)? } else { low }));
    }
    Some(Piece::One { ranges, negated })
}
