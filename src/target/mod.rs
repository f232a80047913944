//! Everything that can be written: one `Target` for each kind of destination.

mod blob;
mod file;
mod in_place;
mod lines;
mod null;

pub use blob::{BlobOptions, BlobTarget, Sharing};
pub use file::{FileOptions, FileTarget, fidelity};
pub use in_place::InPlace;
pub use lines::{LineTarget, Sink};
pub use null::Null;
