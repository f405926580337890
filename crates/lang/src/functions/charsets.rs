//! Character encodings by their IANA names. The web's labels will not do: there ISO-8859-1 means windows-1252.

use encoding_rs::Encoding;
use oem_cp::code_table::DECODING_TABLE_CP_MAP;

/// Each row is the web's label or a code page's number, then the names that Terraform takes.
const NAMES: &[&str] = &[
    "ascii us-ascii csascii us iso646-us iso-ir-6 ansi_x3.4-1968 ansi_x3.4-1986 iso_646.irv:1991 ibm367 cp367",
    "latin1 iso-8859-1 iso_8859-1 iso_8859-1:1987 iso-ir-100 latin1 l1 ibm819 cp819 csisolatin1",
    "latin2 iso-8859-2 iso_8859-2 iso_8859-2:1987 iso-ir-101 latin2 l2 csisolatin2",
    "latin3 iso-8859-3 iso_8859-3 iso_8859-3:1988 iso-ir-109 latin3 l3 csisolatin3",
    "latin4 iso-8859-4 iso_8859-4 iso_8859-4:1988 iso-ir-110 latin4 l4 csisolatin4",
    "cyrillic iso-8859-5 iso_8859-5 iso_8859-5:1988 iso-ir-144 cyrillic csisolatincyrillic",
    "arabic iso-8859-6 iso_8859-6 iso_8859-6:1987 iso-ir-127 ecma-114 asmo-708 arabic csisolatinarabic",
    "arabic iso-8859-6-e iso_8859-6-e csiso88596e iso-8859-6-i iso_8859-6-i csiso88596i",
    "greek iso-8859-7 iso_8859-7 iso_8859-7:1987 iso-ir-126 elot_928 ecma-118 greek greek8 csisolatingreek",
    "hebrew iso-8859-8 iso_8859-8 iso_8859-8:1988 iso-ir-138 hebrew csisolatinhebrew",
    "hebrew iso-8859-8-e iso_8859-8-e csiso88598e iso-8859-8-i iso_8859-8-i csiso88598i",
    "latin5 iso-8859-9 iso_8859-9 iso_8859-9:1989 iso-ir-148 latin5 l5 csisolatin5",
    "latin6 iso-8859-10 iso_8859-10:1992 iso-ir-157 latin6 l6 csisolatin6",
    "iso-8859-13 iso-8859-13 csiso885913",
    "iso-8859-14 iso-8859-14 iso_8859-14 iso_8859-14:1998 iso-ir-199 latin8 l8 iso-celtic csiso885914",
    "iso-8859-15 iso-8859-15 iso_8859-15 latin-9 csiso885915",
    "iso-8859-16 iso-8859-16 iso_8859-16 iso_8859-16:2001 iso-ir-226 latin10 l10 csiso885916",
    "koi8-r koi8-r cskoi8r",
    "koi8-u koi8-u cskoi8u",
    "macintosh macintosh mac csmacintosh",
    "windows-874 windows-874 cswindows874",
    "windows-1250 windows-1250 cswindows1250",
    "windows-1251 windows-1251 cswindows1251",
    "windows-1252 windows-1252 cswindows1252",
    "windows-1253 windows-1253 cswindows1253",
    "windows-1254 windows-1254 cswindows1254",
    "windows-1255 windows-1255 cswindows1255",
    "windows-1256 windows-1256 cswindows1256",
    "windows-1257 windows-1257 cswindows1257",
    "windows-1258 windows-1258 cswindows1258",
    "437 ibm437 cp437 437 cspc8codepage437",
    "850 ibm850 cp850 850 cspc850multilingual",
    "852 ibm852 cp852 852 cspcp852",
    "855 ibm855 cp855 855 csibm855",
    "858 ibm00858 ccsid00858 cp00858 pc-multilingual-850+euro csibm00858",
    "860 ibm860 cp860 860 csibm860",
    "862 ibm862 cp862 862 cspc862latinhebrew",
    "863 ibm863 cp863 863 csibm863",
    "865 ibm865 cp865 865 csibm865",
    "866 ibm866 cp866 866 csibm866",
    "big5 big5 csbig5",
    "euc-jp euc-jp extended_unix_code_packed_format_for_japanese cseucpkdfmtjapanese",
    "euc-kr euc-kr cseuckr",
    "gb18030 gb18030 csgb18030",
    "gbk gbk cp936 ms936 windows-936 csgbk",
    "iso-2022-jp iso-2022-jp csiso2022jp",
    "shift_jis shift_jis ms_kanji csshiftjis",
    "utf-8 utf-8 csutf8",
    "utf-16 utf-16 csutf16",
    "utf-16be utf-16be csutf16be",
    "utf-16le utf-16le csutf16le",
];

pub(super) enum Charset {
    /// The character of each byte, where it has one.
    SingleByte(Vec<Option<char>>),
    MultiByte(&'static Encoding),
    Utf16 {
        little_endian: bool,
        byte_order_mark: bool,
    },
}

fn decode_exactly(encoding: &'static Encoding, bytes: &[u8]) -> Option<String> {
    encoding.decode_without_bom_handling_and_without_replacement(bytes).map(Into::into)
}

impl Charset {
    pub(super) fn named(name: &str) -> Option<Self> {
        let mut rows = NAMES.iter().filter_map(|row| row.split_once(' '));
        let (label, _) = rows.find(|(_, names)| names.split(' ').any(|own| own.eq_ignore_ascii_case(name.trim())))?;
        let table = |upper_half: &dyn Fn(u8) -> Option<char>| {
            let character = |byte: u8| if byte.is_ascii() { Some(byte.into()) } else { upper_half(byte) };
            Some(Self::SingleByte((0..=u8::MAX).map(character).collect()))
        };
        if let Ok(code_page) = label.parse() {
            let page = DECODING_TABLE_CP_MAP.get(&code_page)?;
            return table(&|byte| page.decode_char_checked(byte));
        }
        let encoding = Encoding::for_label(label.as_bytes())?;
        let defined = |byte| decode_exactly(encoding, &[byte])?.chars().next().filter(|found| !found.is_control());
        match label {
            "ascii" => table(&|_| None),
            "latin1" | "latin5" => table(&|byte| if byte < 0xa0 { Some(byte.into()) } else { defined(byte) }),
            "utf-16" | "utf-16be" | "utf-16le" => {
                Some(Self::Utf16 { little_endian: label == "utf-16le", byte_order_mark: label == "utf-16" })
            }
            _ if encoding.is_single_byte() => table(&defined),
            _ => Some(Self::MultiByte(encoding)),
        }
    }

    pub(super) fn encode(&self, text: &str) -> Option<Vec<u8>> {
        match *self {
            Self::SingleByte(ref table) => text
                .chars()
                .map(|wanted| table.iter().position(|&own| own == Some(wanted)).map(|at| at as u8))
                .collect(),
            Self::MultiByte(encoding) => {
                let (bytes, _, lossy) = encoding.encode(text);
                if lossy { None } else { Some(bytes.into()) }
            }
            Self::Utf16 { little_endian, byte_order_mark } => {
                let units = byte_order_mark.then_some(0xfeff).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if little_endian { u16::to_le_bytes } else { u16::to_be_bytes }).collect())
            }
        }
    }

    pub(super) fn decode(&self, bytes: &[u8]) -> Option<String> {
        let text = match (self, bytes) {
            (Self::SingleByte(table), _) => bytes.iter().map(|&byte| table[usize::from(byte)]).collect(),
            (Self::MultiByte(encoding), _) => decode_exactly(encoding, bytes),
            (Self::Utf16 { byte_order_mark: true, .. }, [0xfe, 0xff, rest @ ..]) => {
                decode_exactly(encoding_rs::UTF_16BE, rest)
            }
            (Self::Utf16 { byte_order_mark: true, .. }, [0xff, 0xfe, rest @ ..])
            | (Self::Utf16 { little_endian: true, .. }, rest) => decode_exactly(encoding_rs::UTF_16LE, rest),
            (Self::Utf16 { .. }, _) => decode_exactly(encoding_rs::UTF_16BE, bytes),
        };
        // A replacement character is a sign of earlier damage.
        text.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER))
    }
}
