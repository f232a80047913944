//! The vocabulary that sources, targets, the plan and the engine share. Nothing here names a service.

mod action;
mod budget;
mod bytes;
mod cancel;
mod counters;
mod entry;
pub mod extents;
mod fan_out;
pub mod layout;
mod lock;
pub mod partial;
mod receipt;
mod source;
mod target;
mod throttle;

pub use action::{Action, Event, Outcome, Precheck, Report, Shard, Skip, Subject, Transfer};
pub use budget::{Budget, Permit};
pub use bytes::{Buffers, Bytes, Fingerprint, Hashing, md5_of};
pub use cancel::Cancel;
pub use counters::{Bottleneck, Counter, Counters};
pub use entry::{BlobType, Entry, EntryKind, Header, Properties};
pub use fan_out::{fan_out, for_each_in_parallel};
pub use layout::{Layout, Span};
pub use lock::{Lock, Semaphore, wait};
pub use receipt::Receipt;
pub use source::{Address, Block, Flow, Listed, Object, Piece, Source, Visit};
pub use target::{Data, Fidelity, Flush, Part, Placed, Target, Upload};
pub use throttle::Throttle;

/// Looks up an environment variable.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;
