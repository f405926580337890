//! Links the binary at a fixed address, as Go does by default. Relocating it at each start writes to 300 pages, which
//! is a fifth of a small command's time. Libraries, the heap and stacks still lie at random addresses.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bin=oxisol=-no-pie");
    }
}
