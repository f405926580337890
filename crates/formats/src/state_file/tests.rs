use super::*;

const SAMPLE: &str = include_str!("sample.tfstate");

fn read(text: impl AsRef<[u8]>) -> Result<State> {
    decode(&Bytes::copy_from_slice(text.as_ref()), "the file")
}

fn written(state: &State) -> String {
    String::from_utf8(encode(state).unwrap()).unwrap()
}

#[test]
fn a_state_is_written_back_byte_for_byte_whatever_its_layout() {
    let state = read(SAMPLE).unwrap();
    let one_line: String = SAMPLE.lines().map(str::trim).collect();
    let compact = String::from_utf8(encode_compact(&state).unwrap()).unwrap();
    for text in [SAMPLE, &one_line, &compact, &format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))] {
        let copy = read(text).unwrap();
        assert_eq!(written(&copy), SAMPLE);
        assert!(same_content(&state, &copy));
    }
}

#[test]
fn the_objects_of_an_instance_need_not_be_listed_together() {
    let state = read(
        r#"{"resources": [{"instances": [
          {"index_key": "b"}, {"index_key": 2, "deposed": "00000001"}, {"index_key": null}, {"index_key": "b", "deposed": "0000000a"},
          {"index_key": 2, "attributes": null}, {"deposed": "00000002"}
        ], "mode": "managed", "type": "t", "name": "a", "provider": "provider.t"}], "version": 4}"#,
    );
    let state = state.unwrap();
    let found: Vec<_> =
        state.instances().map(|(address, _, it)| format!("{address} {}", it.objects().count())).collect();
    assert_eq!(found, ["t.a 2", "t.a[2] 2", "t.a[\"b\"] 2"]);
}

#[test]
fn a_float_in_an_unknown_field_keeps_its_last_digit() {
    let text =
        written(&read(r#"{"version": 4, "terraform_version": "1.15.5", "later": 2.2222222222222224e+48}"#).unwrap());
    assert!(text.contains("2.2222222222222224e+48"), "{text}");
}

#[test]
fn equal_dependency_lists_are_shared() {
    let state = read(SAMPLE).unwrap();
    let (_, _, instance) = state.instances().last().unwrap();
    let lists: Vec<_> = instance.objects().map(|(_, object)| &object.dependencies).collect();
    assert!(std::ptr::eq(lists[0].entries(), lists[1].entries()));
}

#[test]
fn every_difference_in_content_is_noticed() {
    for (old, new) in [
        ("1.5\n", "2\n"),
        ("\"tainted\"", "\"\""),
        ("0000000a", "0000000b"),
        ("bnVsbA==", ""),
        ("\"value\": 1,", "\"value\": 0,"),
        ("{ [,", "{[,"),
        ("registry.opentofu.org", "registry.terraform.io"),
        ("\"id\": \"x\"", "\"id\": \"y\""),
        ("\"data.t.z\",", ""),
        ("\"bad\"", "\"worse\""),
        ("\"0\"", "\"1\""),
    ] {
        assert!(!same_content(&read(SAMPLE).unwrap(), &read(SAMPLE.replace(old, new)).unwrap()), "{old}");
    }
}

#[test]
fn what_old_releases_wrote_is_brought_up_to_date() {
    let state = read(
        r#"{"version": 4, "terraform_version": "0.12.31", "note": 1, "resources": [
          {"mode": "managed", "type": "t", "name": "gone", "provider": "provider.t", "instances": []},
          {"mode": "managed", "type": "t", "name": "a", "each": "list", "note": 1, "provider": "module.m.provider.t.east",
           "instances": [{"index_key": 0, "note": 1, "attributes": {}, "dependencies": ["t.z", "module.m[0].t.b"]}]}]}"#,
    );
    let text: String = written(&state.unwrap()).split_whitespace().collect();
    assert!(text.contains(r#""module.m.provider[\"registry.terraform.io/-/t\"].east""#), "{text}");
    assert!(text.contains(r#""dependencies":["module.m.t.b","t.z"]"#), "{text}");
    assert!(!text.contains("note") && !text.contains("each") && !text.contains("gone"), "{text}");
}

#[test]
fn an_unreadable_state_names_the_cause_and_no_value() {
    let utf16: Vec<u8> = SAMPLE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let edited = |old, new| SAMPLE.replace(old, new).into_bytes();
    for (text, cause) in [
        (SAMPLE.as_bytes()[..900].to_vec(), "cut short"),
        (b" \n".to_vec(), "cut short"),
        (b"<<<<<<< HEAD".to_vec(), "not valid JSON at line 1"),
        (b"{}".to_vec(), "no format version"),
        (utf16, "UTF-16"),
        (br#"{"version": 5, "resources": {}}"#.to_vec(), "format version 5"),
        (br#"{"version": 3, "modules": []}"#.to_vec(), "before Terraform 0.12"),
        (br#"{"serial": 1, "encrypted_data": "AA=="}"#.to_vec(), "is encrypted"),
        (edited("\"serial\": 16", "\"serial\": \"secret\""), "mistyped field at line 4"),
        (edited("1.5\n", "\"secret\"\n"), "output \"o\" does not fit"),
        (edited("\"id\": \"x\"", "\"id\": secret"), "not valid JSON"),
        (format!("{SAMPLE}{SAMPLE}").into_bytes(), "not valid JSON"),
        (edited("0000000a", ""), "is listed twice"),
        (edited("\"data\"", "\"other\""), "has the mode"),
        (edited("module.m.provider", "m.provider"), "not the address of a provider"),
    ] {
        let detail = read(text).unwrap_err().detail.clone();
        assert!(detail.contains(cause) && !detail.contains("secret"), "{detail}");
    }
}
