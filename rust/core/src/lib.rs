//! The byte work of blade-sse, with no knowledge of Python or of any AI protocol.
//!
//! [`dechunker`] takes HTTP's chunked coding off a body. [`Tokenizer`] cuts the body into events.
//! [`Classifier`] recognises a frame that repeats one which the caller has already understood,
//! and extracts its text.

mod classifier;
mod cursor;
pub mod dechunker;
pub mod json;
mod outline;
mod schema;
mod template;
mod tokenizer;
pub mod unicode;

pub use classifier::Classifier;
pub use cursor::Cursor;
pub use schema::{Child, FieldId, Role, Schema};
pub use tokenizer::{Block, FeedError, Sink, Tokenizer, Unfinished};

/// Empties a buffer, and gives its memory back if one large event made it grow.
#[inline]
fn recycle(buffer: &mut Vec<u8>) {
    const KEPT_CAPACITY: usize = 1024;
    buffer.clear();
    if buffer.capacity() > KEPT_CAPACITY {
        *buffer = Vec::new();
    }
}
