//! Gives the library the real driver's name, so that a copy which a test has loaded by its path is the one that irc finds.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so.1");
}
