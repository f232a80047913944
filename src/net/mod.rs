//! HTTP for every service: connections, TLS, proxies and the one retry loop.

mod agents;
mod connector;
mod http;
mod proxy;
mod reply;
mod resolver;
mod retry;
mod socket;
mod tls;
mod transport;

pub use http::{Endpoint, Http, Method, NetOptions, Request};
pub use proxy::Proxies;
pub use reply::{ContentRange, Reply};
pub use retry::Attempt;
