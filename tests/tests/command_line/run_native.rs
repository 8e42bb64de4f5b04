//! `irc run --native` does what the executable of `irc build` does.

use std::process::Command;

/// What the program prints in both ways, when it is linked with libraries that have these bodies.
fn printed(program: &str, libraries: &[&str]) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let mut inputs = vec!["main.ir".to_string()];
    std::fs::write(folder.path().join("main.ir"), program).unwrap();
    for (number, body) in libraries.iter().enumerate() {
        let text = format!("target triple = \"{}-unknown-linux-gnu\"\n{body}", std::env::consts::ARCH);
        std::fs::write(folder.path().join(format!("{number}.ll")), text).unwrap();
        inputs.push(format!("--link={number}.ll"));
    }
    let output = |command: &mut Command| {
        let output = command.current_dir(&folder).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    };
    let in_process = output(irc_tests::irc().args(["run", "--native"]).args(&inputs));
    let built = output(irc_tests::irc().args(["build", "-o", "program"]).args(&inputs));
    assert_eq!(in_process, built.and_then(|_| output(&mut Command::new(folder.path().join("program")))));
    in_process
}

#[test]
fn globals_are_aligned_to_more_than_a_page() {
    let program = "global @zero: i64 align(65536)  export const @seven: i64 align(8192) = 7
        global @holder: ptr align(16384) = @seven
        fn @low_bits(%p: ptr, %mask: i64) -> i64 opaque { entry: %n: i64 = ptrtoint %p  %r: i64 = and %n, %mask  ret %r }
        fn @main() { entry:
          %p: ptr = load.volatile @holder  %v: i64 = load %p
          %a: i64 = call @low_bits(@zero, 65535)  %b: i64 = call @low_bits(%p, 8191)  %c: i64 = call @low_bits(@holder, 16383)
          print %v, %a, %b, %c  ret }";
    assert_eq!(printed(program, &[]).unwrap(), "7 0 0 0\n");
}

#[test]
fn exit_handlers_run() {
    let program = r#"extern fn @atexit(ptr) -> i32  extern fn @on_exit(ptr, ptr) -> i32
        fn @last() { entry: print "last"  ret }
        fn @with_status(%status: i32, %text: ptr) { entry: print %text, %status  ret }
        fn @main() { entry: %a: i32 = call @atexit(@last)  %b: i32 = call @on_exit(@with_status, "status")  print %a, %b  ret }"#;
    assert_eq!(printed(program, &[]).unwrap(), "0 0\nstatus 0\nlast\n");
}

#[test]
fn a_library_s_constructors_and_destructors_run_by_priority() {
    let entry = |priority, name| format!("{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @{name}, ptr null }}");
    let list = |name, [late, early]: [&'static str; 2]| {
        format!(
            "@llvm.{name} = appending global [2 x {{ i32, ptr, ptr }}] [{}, {}]\n",
            entry(300, late),
            entry(200, early)
        )
    };
    let say =
        |name| format!("define internal void @{name}() {{\n call i32 @putchar(i32 {})\n ret void\n}}\n", name as u8);
    let library = ['a', 'b', 'y', 'z'].map(say).concat()
        + "declare i32 @putchar(i32)\n"
        + &list("global_ctors", ["b", "a"])
        + &list("global_dtors", ["y", "z"]);
    assert_eq!(printed("fn @main() { entry: print 1  ret }", &[&library]).unwrap(), "ab1\nyz");
}

#[test]
fn the_order_of_libraries_does_not_matter() {
    let program = "extern fn @outer() -> i64  fn @main() { entry: %v: i64 = call @outer()  print %v  ret }";
    let outer = "declare i64 @inner()\ndefine i64 @outer() {\n %v = call i64 @inner()\n ret i64 %v\n}";
    let [inner, rival] = [1, 2].map(|result| format!("define i64 @inner() {{\n ret i64 {result}\n}}"));
    for libraries in [[outer, &inner, &inner], [&inner, &inner, outer]] {
        assert_eq!(printed(program, &libraries).unwrap(), "1\n");
    }
    assert!(printed(program, &[outer, &inner, &rival]).unwrap_err().contains("define `inner`"));
}
