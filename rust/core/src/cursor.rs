//! Stepping through the objects and lists of a frame. `None` means "in doubt", not "invalid".
//!
//! A frame is mostly short keys and strings, for which jiter's general steps take half as long again.
//! Every harder value is still jiter's to read.

use crate::json;

pub struct Cursor<'a> {
    input: &'a [u8],
    rest: &'a [u8],
    depth: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self { input, rest: input, depth: 0 }
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.input.len() - self.rest.len()
    }

    /// What is left, from the start of the next value or mark.
    #[inline(always)]
    pub fn ahead(&mut self) -> &'a [u8] {
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.rest
    }

    /// Moves past the first `length` bytes of what is [`Self::ahead`].
    #[inline(always)]
    pub fn advance(&mut self, length: usize) -> &'a [u8] {
        let passed;
        (passed, self.rest) = self.rest.split_at(length);
        passed
    }

    /// Moves past a value, and returns it as written.
    #[inline(always)]
    pub fn skip(&mut self) -> Option<&'a [u8]> {
        let length = json::skip_value(self.ahead(), false)?;
        Some(self.advance(length))
    }

    /// Goes through an object. `read` gets each key, and must move past its value.
    #[inline(always)]
    pub fn object(&mut self, mut read: impl FnMut(&mut Self, &[u8]) -> Option<()>) -> Option<()> {
        let mut unescaped = Vec::new();
        self.items(
            [b'{', b'}'],
            #[inline(always)]
            |cursor| {
                unescaped.clear();
                let (length, is_ascii) = json::read_string(cursor.ahead(), &mut unescaped)?;
                let written = &cursor.advance(length)[1..length - 1];
                let key = if unescaped.is_empty() { written } else { &unescaped };
                let is_valid = is_ascii || str::from_utf8(key).is_ok();
                (is_valid && cursor.take(b':')).then(|| read(cursor, key))?
            },
        )
    }

    /// Goes through a list. `read` must move past each item.
    #[inline(always)]
    pub fn list(&mut self, read: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.items([b'[', b']'], read)
    }

    #[inline(always)]
    fn items(
        &mut self,
        [open, close]: [u8; 2],
        mut read: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        (self.depth < json::MAX_DECLARED_DEPTH && self.take(open)).then_some(())?;
        if self.take(close) {
            return Some(());
        }
        self.depth += 1;
        loop {
            read(self)?;
            if !self.take(b',') {
                self.depth -= 1;
                return self.take(close).then_some(());
            }
        }
    }

    #[inline(always)]
    fn take(&mut self, mark: u8) -> bool {
        let is_next = self.rest.first() == Some(&mark) || self.ahead().first() == Some(&mark);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn walk(cursor: &mut Cursor<'_>) -> Option<()> {
        match cursor.ahead() {
            [b'{', ..] => cursor.object(|cursor, _| walk(cursor)),
            [b'[', ..] => cursor.list(walk),
            _ => cursor.skip().map(drop),
        }
    }

    fn accepts(input: &str) -> bool {
        let mut cursor = Cursor::new(input.as_bytes());
        walk(&mut cursor).is_some() && cursor.ahead().is_empty()
    }

    #[test]
    fn keys_are_unescaped() {
        let mut keys = Vec::new();
        let walked = Cursor::new(br#"{"\u0061":1, "b" : [2],"":3}"#).object(|cursor, key| {
            keys.push(key.to_vec());
            cursor.skip().map(drop)
        });
        assert_eq!((walked, keys), (Some(()), vec![b"a".to_vec(), b"b".to_vec(), vec![]]));
    }

    #[test]
    fn it_descends_only_so_far() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!([accepts(&nested(16)), accepts(&nested(17))], [true, false]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_accepts_what_a_json_parser_accepts(
            place in 0usize..60,
            removed in 0usize..3,
            added in r#"[\[\]{}:,"\\ \t0-2eE.nu-]{0,2}"#,
        ) {
            let mut input = r#"{"a":[1,{"b":null,"c":"d\n"}, []],"e" : {},"f":-0.5,"g":true}  "#.to_owned();
            input.replace_range(place..place + removed, &added);
            let is_valid = serde_json::from_str::<serde_json::Value>(&input).is_ok();
            prop_assert_eq!(accepts(&input), is_valid, "{}", input);
        }
    }
}
