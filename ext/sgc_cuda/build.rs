fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Not `activate`: its link arguments would leave the path of the builder's Ruby in the library.
    rb_sys_env::load()?.print_cargo_rustc_cfg();
    Ok(())
}
