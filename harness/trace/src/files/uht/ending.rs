//! The last chunk, with what is known only once a trace is over.

use super::column::Column;
use super::damaged;
use crate::builder::TraceBuilder;
use crate::error::Result;
use crate::{MemorySample, MemoryUsage, ProcessMemory};

/// Warnings, the reasons why the trace is partial, the process's memory, and the pools'.
pub(super) type EndColumns = [Column; 4];

/// A source has one for each kind of warning. Millions of empty ones pack into a few bytes.
const MAX_MESSAGES: usize = 1024;

pub(super) fn encode(warnings: &[String], builder: &TraceBuilder) -> EndColumns {
    let mut columns = EndColumns::default();
    let [warning_texts, reasons, memory, pools] = &mut columns;
    warnings.iter().for_each(|warning| warning_texts.put_bytes(warning.as_bytes()));
    builder.partial_reasons.iter().for_each(|reason| reasons.put_bytes(reason.as_bytes()));
    if let Some(ProcessMemory { peak_bytes, usage, samples }) = &builder.process_memory {
        let samples = samples.iter().flat_map(|sample| [sample.time_ms.into(), sample.bytes]);
        let numbers = [*peak_bytes].into_iter().chain(usage.parts()).chain(samples);
        numbers.for_each(|number| memory.put(number));
    }
    builder.pool_bytes.into_iter().for_each(|bytes| pools.put(bytes));
    columns
}

pub(super) fn decode(
    [warnings, reasons, memory, mut pools]: EndColumns,
    builder: &mut TraceBuilder,
) -> Result<()> {
    builder.warnings = decode_messages(warnings)?;
    builder.partial_reasons = decode_messages(reasons)?;
    builder.process_memory = (!memory.is_spent()).then(|| decode_memory(memory)).transpose()?;
    builder.pool_bytes = (!pools.is_spent()).then(|| pools.take()).transpose()?;
    Ok(())
}

fn decode_messages(mut column: Column) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    while !column.is_spent() {
        if messages.len() == MAX_MESSAGES {
            return Err(damaged("it has too many warnings"));
        }
        messages.push(column.take_text()?.to_owned());
    }
    Ok(messages)
}

fn decode_memory(mut column: Column) -> Result<ProcessMemory> {
    let peak_bytes = column.take()?;
    let usage = MemoryUsage {
        heap_bytes: column.take()?,
        stack_bytes: column.take()?,
        static_bytes: column.take()?,
        driver_and_jit_bytes: column.take()?,
        unexplained_bytes: column.take()?,
    };
    let mut samples = Vec::new();
    while !column.is_spent() {
        if samples.len() == ProcessMemory::MAX_SAMPLES {
            return Err(damaged("it has too many samples of memory"));
        }
        samples.push(MemorySample { time_ms: column.take()? as u32, bytes: column.take()? });
    }
    Ok(ProcessMemory { peak_bytes, usage, samples })
}
