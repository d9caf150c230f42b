use stepback_client::{Client, Engine, Event, Result, Settings, UndoOptions, block_on};

const REQUEST: &str = "{ workflow: eip-attach, id: web, name: web, target: i-0123456789abcdef0 }";

fn main() -> Result<()> {
    // `Engine::StepFunctions` or `Engine::Direct` would do the same in a real account.
    let engine = Engine::Sandbox;
    block_on(engine, async {
        let client = Client::connect(Settings::new(engine)).await?.on_event(|event| {
            if let Event::Progress(progress) = event {
                println!("  {}: {}", progress.activity, progress.description);
            }
        });

        // Plan the request, and then run only that plan.
        let mut request = client.workflows().request_from_bytes(REQUEST.as_bytes())?;
        request.common.options.expect_plan = client.plan(&request).await?.plan_digest;
        let report = client.run(&request).await?;
        println!("{}: the address is {}", report.outcome, report.outputs["public_ip"]);

        client.undo(&"web".into(), UndoOptions::default()).await?;
        println!("The change is {}", client.show(&"web".into()).await?.summary.status);
        Ok(())
    })
}
