//! Reads the `.eh_frame` tables that every x86-64 module has, as far as walking a stack needs.

const RBP: usize = 6;
const RSP: usize = 7;
const RETURN_ADDRESS: usize = 16;

/// How to find a frame's caller. The return address lies just below the frame's base.
#[derive(Clone, Copy, Default)]
pub(crate) struct UnwindRule {
    /// Whether the base is an offset from `rbp`, and not from `rsp`.
    pub(crate) from_rbp: bool,
    /// Or 0, if there is no way on.
    pub(crate) base_offset: usize,
    /// How far below the base the caller's `rbp` is kept, or 0 if it is unchanged.
    pub(crate) rbp_depth: usize,
}

/// The loader's own tables are trusted, as a C++ exception would trust them.
struct TableReader(usize);

impl TableReader {
    fn read<T>(&mut self) -> T {
        self.0 += size_of::<T>();
        // SAFETY: the tables are mapped, and are read within the lengths that they give.
        unsafe { ((self.0 - size_of::<T>()) as *const T).read_unaligned() }
    }

    /// A LEB128 number, and its count of bits.
    fn bits(&mut self) -> (usize, u32) {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = self.read::<u8>();
            value |= usize::from(byte & 0x7f).wrapping_shl(shift);
            shift += 7;
            if byte < 0x80 {
                return (value, shift);
            }
        }
    }

    fn unsigned(&mut self) -> usize {
        self.bits().0
    }

    fn signed(&mut self) -> isize {
        let (value, bits) = self.bits();
        let spare = 64_u32.saturating_sub(bits);
        (value << spare) as isize >> spare
    }

    fn skip_block(&mut self) {
        let length = self.unsigned();
        self.0 += length;
    }

    /// A value in one of DWARF's pointer encodings, without its base.
    fn encoded(&mut self, encoding: u8) -> Option<usize> {
        match encoding & 0x07 {
            0 | 4 => Some(self.read()),
            3 => Some(self.read::<u32>() as usize),
            _ => None,
        }
    }
}

/// The rule at an address, given its module's `.eh_frame_hdr`.
pub(crate) fn rule_at(header: usize, address: usize) -> Option<UnwindRule> {
    let (function, entry) = find_entry(header, address)?;
    let mut entry = TableReader(entry);
    let entry_end = entry.read::<u32>() as usize + entry.0;
    let mut cie = TableReader(entry.0 - entry.read::<u32>() as usize);
    let cie_end = cie.read::<u32>() as usize + cie.0;
    cie.0 += 5;
    let mut augmentation = TableReader(cie.0);
    while cie.read::<u8>() != 0 {}
    let (code_unit, data_unit, _) = (cie.unsigned(), cie.signed(), cie.unsigned());
    let mut encoding = 0;
    let has_augmentation = augmentation.read::<u8>() == b'z';
    if has_augmentation {
        let augmentation_end = cie.unsigned() + cie.0;
        while cie.0 < augmentation_end {
            match augmentation.read() {
                b'R' => encoding = cie.read(),
                b'L' => cie.0 += 1,
                b'P' => {
                    let encoding = cie.read();
                    cie.encoded(encoding)?;
                }
                _ => return None,
            }
        }
    }
    entry.encoded(encoding)?;
    entry.encoded(encoding).filter(|&length| address - function < length)?;
    if has_augmentation {
        entry.skip_block();
    }
    let distance = address - function;
    let mut interpreter = CfiInterpreter { code_unit, data_unit, distance, ..Default::default() };
    interpreter.run(cie, cie_end)?;
    interpreter.run(entry, entry_end)?;
    let CfiRow { base_register, base_offset, rbp_depth, is_outermost } = interpreter.row;
    let rule = UnwindRule { from_rbp: base_register == RBP, base_offset, rbp_depth: rbp_depth? };
    (!is_outermost && matches!(base_register, RBP | RSP)).then_some(rule)
}

/// The start of the last function at or before an address, and its entry.
fn find_entry(header: usize, address: usize) -> Option<(usize, usize)> {
    let mut reader = TableReader(header);
    // The one layout that linkers write: 32-bit offsets from the header.
    let [1, pointer_encoding, 0x03, 0x3b] = reader.read::<[u8; 4]>() else { return None };
    reader.encoded(pointer_encoding)?;
    let count = reader.read::<u32>() as usize;
    // SAFETY: the sorted table follows, and is aligned.
    let table = unsafe { core::slice::from_raw_parts(reader.0 as *const [i32; 2], count) };
    let absolute = |offset: i32| header.wrapping_add_signed(offset as isize);
    let after = table.partition_point(|&[function, _]| absolute(function) <= address);
    table.get(after.checked_sub(1)?).map(|&[function, entry]| (absolute(function), absolute(entry)))
}

#[derive(Clone, Copy)]
struct CfiRow {
    base_register: usize,
    base_offset: usize,
    /// `None` if it is kept in some other way.
    rbp_depth: Option<usize>,
    is_outermost: bool,
}

impl Default for CfiRow {
    fn default() -> Self {
        Self { base_register: RSP, base_offset: 0, rbp_depth: Some(0), is_outermost: false }
    }
}

#[derive(Default)]
struct CfiInterpreter {
    code_unit: usize,
    data_unit: isize,
    /// How far the address still lies ahead.
    distance: usize,
    row: CfiRow,
    remembered: [CfiRow; 4],
    depth: usize,
}

impl CfiInterpreter {
    /// Runs call frame instructions, which are numbered as in DWARF 5, section 7.24.
    fn run(&mut self, mut code: TableReader, end: usize) -> Option<()> {
        while code.0 < end {
            let opcode = code.read::<u8>();
            let low = usize::from(opcode & 0x3f);
            let advance = match opcode {
                0x40..0x80 => low,
                0x02 => code.read::<u8>().into(),
                0x03 => code.read::<u16>().into(),
                0x04 => code.read::<u32>() as usize,
                _ => self.change_row(opcode, low, &mut code).map(|()| 0)?,
            };
            let Some(distance) = self.distance.checked_sub(advance * self.code_unit) else { break };
            self.distance = distance;
        }
        Some(())
    }

    fn change_row(&mut self, opcode: u8, low: usize, code: &mut TableReader) -> Option<()> {
        match opcode {
            0x00 => {}
            0x80..0xc0 => self.set_saved_at(low, Some(code.unsigned() as isize)),
            0x05 => self.set_saved_at(code.unsigned(), Some(code.unsigned() as isize)),
            0x11 => self.set_saved_at(code.unsigned(), Some(code.signed())),
            0xc0.. => self.set_saved_at(low, Some(0)),
            0x06 | 0x08 => self.set_saved_at(code.unsigned(), Some(0)),
            0x07 => self.set_saved_at(code.unsigned(), None),
            0x09 | 0x14 | 0x15 => {
                self.set_saved_at(code.unsigned(), None);
                code.unsigned();
            }
            0x10 | 0x16 => {
                self.set_saved_at(code.unsigned(), None);
                code.skip_block();
            }
            0x0a => {
                *self.remembered.get_mut(self.depth)? = self.row;
                self.depth += 1;
            }
            0x0b => {
                self.depth = self.depth.checked_sub(1)?;
                self.row = *self.remembered.get(self.depth)?;
            }
            0x0c => {
                (self.row.base_register, self.row.base_offset) = (code.unsigned(), code.unsigned())
            }
            0x0d => self.row.base_register = code.unsigned(),
            0x0e => self.row.base_offset = code.unsigned(),
            0x0f => {
                self.row.base_register = usize::MAX;
                code.skip_block();
            }
            0x2e => drop(code.unsigned()),
            _ => return None,
        }
        Some(())
    }

    /// Notes that a register is kept this many data units from the base, or in an unknown way.
    fn set_saved_at(&mut self, register: usize, units: Option<isize>) {
        let depth = units.and_then(|units| usize::try_from(-units * self.data_unit).ok());
        match register {
            RBP => self.row.rbp_depth = depth,
            RETURN_ADDRESS => self.row.is_outermost = !matches!(depth, Some(0 | 8)),
            _ => {}
        }
    }
}
