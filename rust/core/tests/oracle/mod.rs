//! Naive readers that the fast code must agree with. The property tests and fuzz targets share them.

use std::convert::Infallible;
use std::sync::Arc;

use blade_sse_core::unicode::Text;
use blade_sse_core::{Block, Classifier, Role, Schema, Sink, Tokenizer};
use serde_json::{Value, json};

/// Event name, data, new id and retry.
pub type Owned = (Vec<u8>, Option<Vec<u8>>, Option<Vec<u8>>, Option<u64>);

fn owned(block: &Block<'_>) -> Owned {
    (block.name.to_vec(), block.data.map(Vec::from), block.id.map(Vec::from), block.retry)
}

/// The blocks of a whole body, and whether it then passes the limit.
pub fn naive_blocks(body: &[u8], limit: usize) -> (Vec<Owned>, bool) {
    let mut bytes = body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body).iter().peekable();
    let (mut blocks, mut open, mut line) = (Vec::new(), Owned::default(), Vec::new());
    while let Some(&byte) = bytes.next() {
        if byte != b'\r' && byte != b'\n' {
            line.push(byte);
            if line.len() + open.1.as_ref().map_or(0, |data| data.len() + 1) > limit {
                return (blocks, true);
            }
            continue;
        }
        bytes.next_if(|next| byte == b'\r' && **next == b'\n');
        let mut halves = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (halves.next().unwrap(), halves.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value).to_vec();
        match field {
            b"" if line.is_empty() => {
                let block = std::mem::take(&mut open);
                if !block.0.is_empty()
                    || block.1.is_some()
                    || block.2.is_some()
                    || block.3.is_some()
                {
                    blocks.push(block);
                }
            }
            b"event" => open.0 = value,
            b"data" => {
                open.1 = Some(open.1.map_or(value.clone(), |so_far| [so_far, value].join(&b'\n')))
            }
            b"id" if !value.contains(&0) => open.2 = Some(value),
            b"retry" if value.iter().all(u8::is_ascii_digit) => {
                open.3 = String::from_utf8(value).unwrap().parse().ok().or(open.3);
            }
            _ => {}
        }
        line.clear();
    }
    (blocks, false)
}

pub fn check_tokenizer(body: &[u8], read_size: usize, limit: usize) {
    let (mut tokenizer, mut blocks) = (Tokenizer::new(limit), Vec::new());
    let too_large = body.chunks(read_size).any(|chunk| {
        let collect = |block: Block<'_>| {
            blocks.push(owned(&block));
            Ok::<_, Infallible>(())
        };
        tokenizer.feed(chunk, collect).is_err()
    });
    tokenizer.finish();
    assert_eq!((blocks, too_large), naive_blocks(body, limit));
}

/// A frame's name and fixed fields, then its text and count, by a full parse.
type Meaning = (Value, String, Option<u64>);

fn meaning(name: &[u8], data: &[u8]) -> Result<Option<Meaning>, serde_json::Error> {
    let frame: Value = serde_json::from_str(&String::from_utf8_lossy(data))?;
    let choice = &frame["choices"][0];
    let Some(text) = choice["text"].as_str().filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let id = &frame["id"];
    let has_label = id.is_u64() || id.as_str().is_some_and(|id| !id.is_empty());
    let label = if has_label { json!(["set"]) } else { id.clone() };
    Ok(Some((json!([name, label, choice["index"], frame["error"]]), text.into(), count(&frame))))
}

fn count(frame: &Value) -> Option<u64> {
    let count = &frame["usage"]["total"];
    count.as_u64().or_else(|| count.as_str()?.parse().ok())
}

/// What the frame meant, and which of its texts was the one that counts.
type Action = (Value, usize);

struct Checker {
    classifier: Classifier<Action>,
    /// The name and data of every frame, however it was read.
    frames: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    shortcuts: usize,
    /// The latest count, as a caller that trusts the classifier has it.
    count: Option<u64>,
}

fn claim(action: &Action, texts: &[Text<'_>]) -> Option<(Value, String)> {
    assert!(!matches!(texts[action.1], Text::Ascii(bytes) if !bytes.is_ascii()));
    Some((action.0.clone(), String::from_utf8(texts[action.1].as_bytes().into()).unwrap()))
}

impl Checker {
    fn check(&mut self, claimed: Option<(Value, String)>, name: &[u8], data: &[u8]) {
        self.shortcuts += 1;
        for frame in self.classifier.last_frames() {
            let parsed = serde_json::from_str(&String::from_utf8_lossy(frame));
            self.count = parsed.ok().as_ref().and_then(count);
        }
        match meaning(name, data) {
            Ok(parsed) => assert_eq!(claimed.map(|(kind, text)| (kind, text, self.count)), parsed),
            // These are valid JSON that serde_json has no room for.
            Err(error) => assert!(
                ["number out of range", "recursion limit"]
                    .iter()
                    .any(|e| error.to_string().contains(e)),
                "the shortcut took invalid JSON: {error}"
            ),
        }
    }
}

impl Sink for Checker {
    type Error = Infallible;

    fn block(&mut self, block: Block<'_>) -> Result<(), Infallible> {
        let (data, mut claimed) = (block.data.unwrap_or_default(), None);
        self.frames.push((block.name.to_vec(), block.data.map(Vec::from)));
        let note = |action: &mut Action, texts: &[Text<'_>], _| {
            claimed = claim(action, texts);
            Ok(true)
        };
        if self.classifier.take::<Infallible>(&block, note)? {
            self.check(claimed, block.name, data);
        } else if let Ok(Some((kind, text, count))) = meaning(block.name, data) {
            self.count = count;
            let action = |texts: &[Text<'_>]| {
                Ok(texts.iter().position(|t| t.as_bytes() == text.as_bytes()).map(|n| (kind, n)))
            };
            if !self.classifier.learn::<Infallible>(&block, action)? {
                self.classifier.forget();
            }
        }
        Ok(())
    }

    fn take_block(&mut self, input: &[u8]) -> Result<usize, Infallible> {
        let mut claimed = None;
        let length = self.classifier.take_raw::<Infallible>(input, |action, texts, _| {
            claimed = claim(action, texts);
            Ok(true)
        })?;
        if length > 0 {
            // The blank line in front keeps a BOM from being read as the start of a stream.
            let (mut blocks, _) = naive_blocks(&[b"\n", &input[..length]].concat(), usize::MAX);
            let (name, data, ..) = blocks.pop().expect("a whole block");
            self.check(claimed, &name, data.as_deref().expect("data"));
            self.frames.push((name, data));
        }
        Ok(length)
    }
}

/// Returns how many frames took the shortcut.
pub fn check_classifier(body: &[u8], read_size: usize) -> usize {
    let mut schema = Schema::default();
    let root = schema.add(Role::Unset);
    let mut declare = |parent, key, role| {
        let field = schema.add(role);
        schema.link(parent, Some(key), field);
        field
    };
    declare(root, "id", Role::Label);
    declare(root, "error", Role::Unset);
    let (choices, usage) =
        (declare(root, "choices", Role::Unset), declare(root, "usage", Role::Unset));
    declare(choices, "index", Role::Fixed);
    declare(choices, "text", Role::Text);
    declare(usage, "total", Role::Count);
    let classifier = Classifier::new(Arc::new(schema));
    let mut checker = Checker { classifier, frames: Vec::new(), shortcuts: 0, count: None };
    let mut tokenizer = Tokenizer::new(usize::MAX);
    for chunk in body.chunks(read_size) {
        tokenizer.feed_to(chunk, &mut checker).unwrap();
        checker.classifier.release();
    }
    let expected =
        naive_blocks(body, usize::MAX).0.into_iter().map(|(name, data, ..)| (name, data));
    assert_eq!(checker.frames, expected.collect::<Vec<_>>());
    checker.shortcuts
}

/// Frames that teach the classifier, so that whatever follows meets a template.
pub fn first_frames() -> Vec<u8> {
    (1..5).flat_map(|number| frame(number, &"\"x\"".replace('x', &number.to_string()))).collect()
}

pub fn frame(number: u32, text: &str) -> Vec<u8> {
    let choices = format!(r#"[{{"index":0,"text":{text}}}]"#);
    let others = format!(r#""id":"c{number}","pad":[{number}],"usage":{{"total":{number}}}"#);
    format!("event:e\ndata: {{{others},\"choices\":{choices},\"error\":null}}\n\n").into_bytes()
}
