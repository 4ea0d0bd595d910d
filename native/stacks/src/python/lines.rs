//! The two formats of `co_linetable`. Each function gives the line of an instruction, counted in
//! two-byte units, or `None` if it has none or the table is malformed.

/// 3.10: pairs of a length in bytes and a signed step in lines.
pub fn in_line_table(table: &[u8], first_line: i32, instruction: i32) -> Option<u32> {
    const NO_LINE: i8 = -128;
    let mut line = i64::from(first_line);
    if instruction < 0 {
        return line.try_into().ok();
    }
    let mut end = 0;
    for &[length, step] in table.as_chunks().0 {
        let step = Some(step as i8).filter(|&step| step != NO_LINE);
        line += i64::from(step.unwrap_or(0));
        end += i64::from(length);
        if 2 * i64::from(instruction) < end {
            return step.and(line.try_into().ok());
        }
    }
    None
}

/// 3.11 and later: an entry's first byte, the only one with its top bit set, holds a form and a
/// length. The form says how the line moves. The columns that follow are of no use here.
pub fn in_location_table(table: &[u8], first_line: i32, instruction: i32) -> Option<u32> {
    const NO_LINE: u8 = 15;
    let mut line = i64::from(first_line);
    let mut end = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (head, rest) = entry.split_first()?;
        let form = head >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_varint(rest)?,
            _ => 0,
        };
        end += i64::from(head & 7) + 1;
        if i64::from(instruction) < end {
            return line.try_into().ok().filter(|_| form != NO_LINE);
        }
    }
    None
}

/// Six bits a byte, lowest first, with bit 6 set on all bytes but the last. Bit 0 is the sign.
fn signed_varint(bytes: &[u8]) -> Option<i64> {
    let last = bytes.iter().take(6).position(|byte| byte & 64 == 0)?;
    let value = bytes[..=last].iter().rev().fold(0, |high, byte| high << 6 | i64::from(byte & 63));
    Some(if value & 1 == 0 { value >> 1 } else { -(value >> 1) })
}
