//! List Blobs.

use std::fmt::Write;
use std::io::Read;

use super::container::{self, Container};
use super::metadata;
use crate::codec::size::MB;
use crate::codec::{checksum, percent, time, xml};
use crate::error::{Error, Result};
use crate::model::{Entry, EntryKind, Header};
use crate::net::{Method, Reply};

/// 5,000 blobs with the longest names and the most metadata fit.
const LONGEST_PAGE: u64 = 128 * MB;
/// The children of `<Properties>` that `read_property` uses.
const USED_PROPERTIES: [&str; 13] = [
    "Last-Modified",
    "Etag",
    "Content-Length",
    "Content-Type",
    "Content-Encoding",
    "Content-Language",
    "Content-Disposition",
    "Cache-Control",
    "Content-MD5",
    "BlobType",
    "AccessTier",
    "AccessTierInferred",
    "ResourceType",
];

/// A page that has arrived but is not parsed yet, so that the next can be fetched meanwhile.
pub struct ListPage {
    document: String,
    /// See `pack_properties`.
    packed: String,
    pub next_marker: Option<String>,
}

impl Container {
    /// With `by_folder`, a folder stands for everything in it, as an `EntryKind::Directory`.
    pub fn list_page(&self, prefix: &str, by_folder: bool, marker: Option<&str>) -> Result<ListPage> {
        let call = || {
            let mut call = self
                .on_blob(Method::GET, "")
                .query("restype", "container")
                .query("comp", "list")
                .query("include", "metadata");
            call.query.extend((!prefix.is_empty()).then(|| ("prefix", prefix.to_owned())));
            call.query.extend(by_folder.then(|| ("delimiter", "/".to_owned())));
            call.query.extend(marker.map(|marker| ("marker", marker.to_owned())));
            call
        };
        self.note_if_missing(self.service.call(self.name(), call, |mut reply| ListPage::read(&mut reply)))
    }
}

impl ListPage {
    pub fn read(body: &mut dyn Read) -> Result<Self> {
        let mut page = Self { document: String::new(), packed: String::new(), next_marker: None };
        let (mut waiting, mut received) = (Vec::new(), 0);
        loop {
            let count = body.take(256 << 10).read_to_end(&mut waiting)?;
            received += count as u64;
            if received > LONGEST_PAGE {
                return Err(Reply::too_long(LONGEST_PAGE));
            }
            let fresh = waiting.len() - count;
            let whole_blobs =
                waiting[fresh..].windows(7).rposition(|it| it == b"</Blob>").map_or(0, |at| fresh + at + 7);
            let complete = if count == 0 { waiting.len() } else { whole_blobs };
            page.pack_properties(str::from_utf8(&waiting[..complete]).map_err(xml::malformed)?);
            waiting.drain(..complete);
            if count == 0 {
                break;
            }
        }
        let document = &page.document;
        if !document.trim_end().ends_with("</EnumerationResults>") {
            return Err(xml::malformed("it is not a whole listing"));
        }
        // The Queue service answers the same request with its queues.
        if !document.contains("<Blobs") {
            return Err(Error::failed(
                "the reply lists no blobs; check that the endpoint is the Blob service's",
            ));
        }
        // A blob may have metadata called NextMarker; the real one follows the blobs.
        let tail = document.rfind("</Blobs>").map_or(document.as_str(), |end| &document[end..]);
        Ok(Self { next_marker: xml::last_field(tail, "NextMarker")?, ..page })
    }

    /// Appends `text`, with each `<Properties>` that holds only plain leaves replaced by `<P>OFFSET</P>`. At that
    /// offset in `packed` is a line for each leaf that is used: a letter for its place in `USED_PROPERTIES`, then
    /// its text. The XML parser is most of a listing's cost, and this leaves it a tenth of the work.
    fn pack_properties(&mut self, mut text: &str) {
        while let Some((before, inside)) = text.split_once("<Properties>") {
            let (start, mut rest) = (self.packed.len(), inside);
            while let Some((name, value, after)) = plain_leaf(rest) {
                if let Some((letter, _)) = ('a'..).zip(USED_PROPERTIES).find(|(_, used)| *used == name) {
                    self.packed.push(letter);
                    self.packed.extend([value, "\n"]);
                }
                rest = after;
            }
            // Metadata may be called Properties too, but holds no leaves.
            if let Some(after) = rest.strip_prefix("</Properties>").filter(|_| self.packed.len() > start) {
                self.packed.push('\n');
                let _ = write!(self.document, "{before}<P>{start}</P>");
                text = after;
            } else {
                self.packed.truncate(start);
                self.document.extend([before, "<Properties>"]);
                text = inside;
            }
        }
        self.document.push_str(text);
    }

    fn read_packed(&self, offset: u64, entry: &mut Entry) -> Result<()> {
        let lines = self.packed.get(offset as usize..).unwrap_or_default().lines();
        let property = |line| {
            ('a'..)
                .zip(USED_PROPERTIES)
                .find_map(|(letter, name)| Some((name, str::strip_prefix(line, letter)?)))
        };
        lines.map_while(property).try_for_each(|(name, text)| read_property(name, text, entry))
    }

    pub fn for_each(&self, visit: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
        let mut entry = Entry::default();
        xml::walk(self.document.as_bytes(), "EnumerationResults", |element| {
            match (element.depth, element.parent, element.name) {
                (3, _, "Name") if element.encoded => {
                    entry.path = percent::decode(element.text)
                        .ok_or_else(|| xml::malformed("a name is not UTF-8"))?
                        .into();
                }
                (3, _, "Name") => entry.path = element.text.to_owned(),
                (3, _, "P") => self.read_packed(element.number()?, &mut entry)?,
                (4, "Properties", name) => read_property(name, element.text, &mut entry)?,
                (4, "Metadata", key) => {
                    entry.properties.metadata.push((key.to_owned(), element.text.to_owned()))
                }
                (2, "Blobs", kind) => {
                    let mut entry = metadata::interpret(std::mem::take(&mut entry));
                    match kind {
                        _ if entry.path.is_empty() => return Err(xml::malformed("a blob has no name")),
                        "BlobPrefix" => entry.kind = EntryKind::Directory,
                        _ if entry.size.is_none() && !entry.is_folder() => {
                            return Err(xml::malformed("a blob has no size"));
                        }
                        _ => {}
                    }
                    visit(entry)?;
                }
                _ => {}
            }
            Ok(())
        })
    }
}

fn read_property(name: &str, text: &str, entry: &mut Entry) -> Result<()> {
    match name {
        _ if text.is_empty() => {}
        "Last-Modified" => entry.written = time::parse_http_date(text),
        "Etag" => entry.etag = Some(["\"", text.trim_matches('"'), "\""].concat()),
        "Content-Length" => {
            entry.size = Some(text.parse().map_err(|_| xml::malformed("a size is not a number"))?)
        }
        "Content-MD5" => entry.md5 = checksum::md5_from_base64(text),
        "BlobType" => entry.blob_type = container::blob_type(text),
        "ResourceType" if text == "directory" => entry.kind = EntryKind::Marker,
        "AccessTier" => entry.properties.tier = Some(text.to_owned()),
        "AccessTierInferred" if text == "true" => entry.properties.tier = None,
        name => {
            if let Some(header) = Header::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name)) {
                entry.properties.set_header(header, text);
            }
        }
    }
    Ok(())
}

/// Splits `<name>value</name>rest` or `<name/>rest`, if the value stands for itself.
fn plain_leaf(text: &str) -> Option<(&str, &str, &str)> {
    let split = |text, ends: fn(u8) -> bool| Some(str::split_at(text, text.bytes().position(ends)?));
    let (name, rest) =
        split(text.strip_prefix('<').filter(|it| it.starts_with(char::is_alphabetic))?, |c| c == b'>')?;
    if let Some(name) = name.strip_suffix('/') {
        return Some((name, "", &rest[1..]));
    }
    let (value, rest) = split(&rest[1..], |c| matches!(c, b'<' | b'&' | b'\n' | b'\r'))?;
    Some((name, value, rest.strip_prefix("</")?.strip_prefix(name)?.strip_prefix('>')?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_read_whatever_its_metadata_is_called() {
        let document = "\u{feff}<?xml version=\"1.0\"?><EnumerationResults><Blobs><Blob><Name Encoded=\"true\">a%EF%BF%BF</Name>\
            <Properties><LeaseState>available</LeaseState><Etag>0x1</Etag><Content-Length>3</Content-Length><Content-MD5 />\
            <Content-Type>a/b&amp;c</Content-Type><Cache-Control>x&#10;c7</Cache-Control><BlobType>BlockBlob</BlobType></Properties><Metadata><Properties/>\
            <Name>n</Name><Properties>p</Properties><NextMarker>no</NextMarker></Metadata></Blob>\
            <BlobPrefix><Name> d/</Name></BlobPrefix><Blob><Name>plain</Name><Properties><Content-MD5 />\
            <Content-Length>4</Content-Length></Properties><Metadata><P>0</P><Properties></Properties></Metadata></Blob></Blobs><NextMarker /></EnumerationResults>";
        let page = ListPage::read(&mut document.as_bytes()).unwrap();
        let mut entries = Vec::new();
        page.for_each(&mut |entry| {
            entries.push(entry);
            Ok(())
        })
        .unwrap();
        assert_eq!(page.next_marker, None);
        assert_eq!(
            (entries[0].path.as_str(), entries[0].size, entries[0].etag.as_deref()),
            ("a\u{ffff}", Some(3), Some("\"0x1\""))
        );
        assert_eq!(
            (entries[0].properties.header(Header::Type), entries[0].properties.metadata.len()),
            (Some("a/b&c"), 4)
        );
        assert_eq!((entries[1].path.as_str(), entries[1].kind), (" d/", EntryKind::Directory));
        assert_eq!((entries[2].size, entries[2].properties.metadata.len()), (Some(4), 2));
    }
}
