use clap::Args;
#[derive(Args)]
pub struct Compile {}
#[derive(Args)]
pub struct Explain {}
#[derive(Args)]
pub struct Run {}
impl Compile {
    pub fn run(&self) -> windrow::Result<()> {
        Ok(())
    }
}
impl Explain {
    pub fn run(&self) -> windrow::Result<()> {
        Ok(())
    }
}
impl Run {
    pub fn run(&self) -> windrow::Result<()> {
        Ok(())
    }
}
