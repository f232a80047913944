//! Everything that can be read: one `Source` for each kind of location, and wrappers that transform one.

mod blob;
mod file;
mod gunzip;
mod gzip;
mod http;
mod in_order;
mod paged;
mod ranged_get;
mod s3;
mod stream;
mod synthetic;
mod table;
mod transform;
pub mod vhd;
mod walk;

pub use blob::BlobSource;
pub use file::FileSource;
pub use gunzip::Gunzip;
pub use gzip::Gzip;
pub use http::HttpSource;
pub use in_order::ReadAhead;
pub use s3::S3Source;
pub use stream::StandardInput;
pub use synthetic::Synthetic;
pub use table::TableSource;
pub use transform::{Transform, Transformed};
