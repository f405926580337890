use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// Fills the cache, and gives the path of its one entry.
fn fill(site: &Site) -> PathBuf {
    site.catalog().schema(&source()).unwrap();
    let entries: Vec<_> = fs::read_dir(site.cache()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 1);
    entries[0].clone()
}

fn describe(site: &Site) -> String {
    let schemas = site.catalog().schema(&source()).unwrap();
    format!("{:?}", (schemas.resource(Mode::Managed, "test_object").unwrap(), schemas.function("repeat").unwrap()))
}

#[test]
fn a_cached_schema_needs_no_process() {
    for protocol in PROTOCOLS {
        let site = Site::new(protocol);
        let fetched = describe(&site);
        assert_eq!(fs::metadata(site.cache()).unwrap().permissions().mode() & 0o777, 0o700);
        fs::remove_file(&site.executable).unwrap();
        assert_eq!(describe(&site), fetched);
    }
}

#[test]
fn an_older_provider_is_still_asked_for_its_schema_first() {
    let site = Site::new(Protocol::V5);
    fill(&site);
    let catalog = site.catalog();
    catalog.prestart(&source());
    let _providers = [site.configure(&catalog), site.configure(&catalog)];
    assert_eq!(site.folder.log().iter().filter(|line| *line == "end configure provider").count(), 2);
}

#[test]
fn a_damaged_entry_is_fetched_again() {
    let site = Site::new(Protocol::V6);
    let path = fill(&site);
    let intact = fs::read(&path).unwrap();
    let expected = describe(&site);
    let flipped = |position: usize| {
        let mut bytes = intact.clone();
        bytes[position] ^= 0x40;
        bytes
    };
    let cut = intact[..intact.len() / 2].to_vec();
    for damaged in [Vec::new(), vec![0; intact.len()], cut, flipped(0), flipped(20), flipped(intact.len() - 3)] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(describe(&site), expected);
        assert_eq!(fs::read(&path).unwrap(), intact);
    }
}

#[test]
fn an_entry_that_others_may_write_is_not_trusted() {
    let site = Site::new(Protocol::V6);
    fs::set_permissions(fill(&site), fs::Permissions::from_mode(0o666)).unwrap();
    fs::remove_file(&site.executable).unwrap();
    assert!(site.catalog().schema(&source()).is_err());
}

#[test]
fn runs_may_fill_the_cache_at_once_or_not_at_all() {
    let site = Site::new(Protocol::V6);
    let described = std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(|| describe(&site))).map(|run| run.join()));
    fs::remove_file(fill(&site)).unwrap();
    fs::remove_dir(site.cache()).unwrap();
    fs::write(site.cache(), "not a folder").unwrap();
    assert!(described.into_iter().all(|run| run.unwrap() == describe(&site)));
}
