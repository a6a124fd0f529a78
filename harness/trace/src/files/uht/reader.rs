//! Reads a `.uht` file as a stream.

use super::chunk::{Chunk, ChunkReader, kind, read_exactly};
use super::events::{EventColumns, EventDecoder};
use super::{MAGIC, VERSION, damaged, ending, symbols};
use crate::builder::TraceBuilder;
use crate::error::{Result, invalid};
use crate::files::input::Input;
use crate::source::Source;
use crate::{Gap, Origin};

const EVENTS_AT_ONCE: usize = 1024;
/// The recorder ends its file even if the game dies, so one with no end has lost calls.
const CUT_OFF: &str = "the file lacks its end, as when the disk fills or unheap is killed; copy it \
    again, or record again with more room";

pub(crate) fn open(mut input: Input) -> Result<(Origin, Box<dyn Source>)> {
    let no_header = || damaged("it stops within its header");
    let signature = read_exactly(&mut input, MAGIC.len() + 4)?.ok_or_else(no_header)?;
    match u32::from_le_bytes(std::array::from_fn(|i| signature[MAGIC.len() + i])) {
        1..=VERSION => {}
        0 => return Err(damaged("its version is 0")),
        newer => {
            return Err(invalid!(
                "is .uht version {newer}, newer than version {VERSION}, which this release reads; \
                 update unheap"
            ));
        }
    }
    let mut chunks = ChunkReader::new(input)?;
    let origin = decode_origin(chunks.read()?.ok_or_else(no_header)?)?;
    Ok((origin, Box::new(Reader { chunks, events: EventDecoder::default() })))
}

fn decode_origin(chunk: Chunk) -> Result<Origin> {
    if chunk.kind != kind::ORIGIN {
        return Err(damaged("its first chunk is missing"));
    }
    let [mut column] = chunk.columns();
    let format = column.take_text()?.to_owned();
    let command = Some(column.take_text()?.to_owned()).filter(|text| !text.is_empty());
    let bits = column.take()?;
    let gaps = Gap::ALL.into_iter().filter(|&gap| bits & 1 << gap as u8 != 0).collect();
    let has_rust_main = !column.is_spent() && column.take()? == 1;
    let platform =
        (!column.is_spent()).then(|| column.take_text().map(String::from)).transpose()?;
    Ok(Origin { format, command, gaps, has_rust_main, platform })
}

struct Reader {
    chunks: ChunkReader<Input>,
    events: EventDecoder,
}

impl Reader {
    fn read_chunk(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        let Some(chunk) = self.chunks.read()? else {
            let events = builder.summary.events;
            if events == 0 {
                return Err(damaged("it is cut off before its first events"));
            }
            let warning = format!("the file is cut off; its first {events} events were read");
            builder.warnings.push(warning);
            builder.partial_reasons.push(CUT_OFF.to_owned());
            return Ok(false);
        };
        match chunk.kind {
            kind::EVENTS => self.events.columns = EventColumns::from_stored(chunk.columns()),
            kind::SYMBOLS => symbols::decode(chunk.columns(), &mut builder.symbols)?,
            kind::END => {
                ending::decode(chunk.columns(), builder)?;
                return match read_exactly(&mut self.chunks.input, 1)? {
                    None => Ok(false),
                    Some(_) => Err(damaged("there is more after its last chunk")),
                };
            }
            b'a'..=b'z' => {}
            _ => return Err(damaged("a chunk is of no known kind")),
        }
        Ok(true)
    }
}

impl Source for Reader {
    fn advance(&mut self, builder: &mut TraceBuilder) -> Result<bool> {
        for _ in 0..EVENTS_AT_ONCE {
            if self.events.is_spent() {
                return self.read_chunk(builder);
            }
            self.events.decode(builder)?;
        }
        Ok(true)
    }

    fn progress(&self) -> f64 {
        self.chunks.input.progress()
    }
}
