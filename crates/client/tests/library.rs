//! The library as another program sees it, on the sandbox.

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::json;
use stepback_client::{
    Activity, Answer, ChangeState, Client, Engine, ErrorKind, Event, Outcome, RehearsalOptions, Request, Result,
    Settings, UndoOptions, Workflows, block_on,
};
use stepback_local::Simulation;
use stepback_sandbox::{Conditions, sample};

mod example {
    include!("../examples/attach.rs");

    #[test]
    fn runs_and_is_the_one_in_the_manual() {
        main().unwrap();
        let page = std::fs::read_to_string("../../docs/library.md").unwrap();
        assert!(page.contains(include_str!("../examples/attach.rs")), "copy examples/attach.rs into docs/library.md");
    }
}

type Events = Rc<RefCell<Vec<Event>>>;

fn on_sandbox(faults: &[&str], test: impl AsyncFnOnce(&Client, &Simulation, Events) -> Result<()>) {
    let work = async {
        let simulation = Simulation::new(sample::account(jiff::Timestamp::now()), Conditions::default());
        simulation.sandbox().set_faults(faults.iter().map(|fault| fault.parse().expect("a fault")));
        let events = Events::default();
        let seen = events.clone();
        let client = Client::simulated(Settings::new(Engine::Sandbox), &simulation);
        test(&client.on_event(move |event| seen.borrow_mut().push(event.clone())), &simulation, events).await
    };
    block_on(Engine::Sandbox, work).expect("every call has a result");
}

fn attach(approval: bool) -> Result<Request> {
    let fields =
        json!({ "workflow": "eip-attach", "id": "web", "name": "web", "target": sample::WEB, "approval": approval });
    Ok(stepback_statemachines::workflows().request(&fields)?)
}

/// The states in which this activity was reported.
fn states(events: &Events, activity: Activity) -> Vec<String> {
    let state = |event: &Event| match event {
        Event::Progress(progress) if progress.activity == activity => Some(progress.state.clone()),
        _ => None,
    };
    events.borrow().iter().filter_map(state).collect()
}

#[test]
fn a_step_that_waits_keeps_its_time_and_no_step_runs_in_the_end() {
    on_sandbox(&[], async |client, _, events| {
        let request = json!({ "workflow": "egress-enable", "subnet_ids": [sample::APP_A, sample::APP_B] });
        assert_eq!(client.run(&client.workflows().request(&request)?).await?.outcome, Outcome::Done);
        let events = events.borrow();
        let running = events.iter().filter_map(|event| match event {
            Event::Running { steps, .. } => Some(steps),
            _ => None,
        });
        let running: Vec<_> = running.collect();
        assert_eq!((running.iter().map(|steps| steps.len()).max(), running.last().unwrap().len()), (Some(2), 0));
        // When the first gateway is available, the second has been waited for as long.
        let mut steps = running.iter().copied().flatten();
        assert!(
            steps.any(|step| step.elapsed.0 >= 60 && step.description.contains("to become available")),
            "{running:#?}"
        );
        assert!(running.iter().copied().flatten().all(|step| step.description.contains(' ')), "a state's bare name");
        Ok(())
    });
}

#[test]
fn a_change_is_planned_run_explained_and_undone() {
    on_sandbox(&[], async |client, simulation, events| {
        let (id, before) = ("web".into(), simulation.resources().addresses.clone());
        assert_eq!(client.plan(&attach(false)?).await?.outcome, Outcome::Planned);
        assert!(client.list().await?.is_empty());

        assert_eq!(client.run(&attach(false)?).await?.outcome, Outcome::Done);
        assert_eq!(simulation.resources().addresses.len(), before.len() + 1);
        assert_eq!(states(&events, Activity::Did), ["AllocateAddress", "AssociateAddress"]);
        assert_eq!(client.why(&"web".parse().unwrap()).await.resources[0].changes[0].id, id);
        let spans = client.timeline(&id).await?.spans.len();

        assert_eq!(client.undo(&id, UndoOptions::default()).await?.outcome, Outcome::Done);
        assert_eq!(simulation.resources().addresses, before);
        assert_eq!(states(&events, Activity::Undid), ["UndoAssociateAddress", "UndoAllocateAddress"]);
        assert_eq!(Vec::from_iter(client.list().await?.into_iter().map(|change| change.status)), ["undone", "done"]);
        assert_eq!(client.timeline(&id).await?.spans.len(), spans, "a later call must not save it again");
        Ok(())
    });
}

#[test]
fn a_stuck_change_is_a_result_and_can_be_resumed() {
    on_sandbox(&["ec2:AssociateAddress:deny", "ec2:ReleaseAddress:deny"], async |client, simulation, _| {
        assert_eq!(client.run(&attach(false)?).await?.outcome, Outcome::Stuck);
        simulation.sandbox().set_faults([]);
        assert_eq!(client.resume(&"web".into()).await?.outcome, Outcome::RolledBack);
        Ok(())
    });
}

#[test]
fn a_change_that_this_client_runs_can_be_shown_and_stopped() {
    on_sandbox(&[], async |client, simulation, events| {
        let fields = json!({ "workflow": "egress-enable", "subnet_ids": [sample::APP_A] });
        let id = client.start(&stepback_statemachines::workflows().request(&fields)?).await?.change;
        // A simulated gateway is pending for longer than this.
        tokio::time::sleep(std::time::Duration::from_secs(20)).await;
        let ChangeState::Open(so_far) = client.show(&id).await?.state else { panic!("it has ended") };
        assert!(so_far.next_command.contains(" watch ") && !so_far.left.is_empty(), "{so_far:?}");

        assert_eq!(client.stop(&id).await?.outcome, Outcome::Done);
        assert_eq!(client.follow(&id).await?.outcome, Outcome::RolledBack);
        assert!(!states(&events, Activity::Undid).is_empty());
        assert!(simulation.resources().nat_gateways.values().all(|gateway| gateway.is_gone()));
        Ok(())
    });
}

#[test]
fn the_client_that_started_a_change_can_approve_it() {
    on_sandbox(&[], async |client, _, _| {
        assert_eq!(client.run(&attach(true)?).await.unwrap_err().kind, ErrorKind::AwaitingApproval);
        let id = "web".into();
        let declined = client.decide(&id, |_| Err(stepback_client::Error::refused("Not yet", "Ask later"))).await;
        assert_eq!(declined.unwrap_err().message, "Not yet");
        assert_eq!(client.show(&id).await?.summary.status, "awaiting-approval");
        let report = client.decide(&id, |_| Ok(Answer::Approve)).await?;
        assert!(report.outcome == Outcome::Done && report.approval.is_some(), "{report:?}");
        Ok(())
    });
}

#[test]
fn a_trial_is_replayed_on_a_copy() {
    on_sandbox(&[], async |client, _, events| {
        let only = Some("fault=ec2:AssociateAddress:deny".parse().unwrap());
        let rehearsal = client.rehearse(&attach(false)?, RehearsalOptions { only, ..Default::default() }).await?;
        assert!(rehearsal.kept_promises());
        assert_eq!(rehearsal.verdicts[0].outcome, Some(Outcome::RolledBack));
        assert_eq!(states(&events, Activity::Failed), ["AssociateAddress"]);
        assert_eq!(client.show(&"web".into()).await.unwrap_err().kind, ErrorKind::NoSuchChange);
        Ok(())
    });
}

#[test]
fn a_program_without_the_workflow_can_read_its_change_but_not_undo_it() {
    on_sandbox(&[], async |client, simulation, _| {
        let (id, report) = ("web".into(), client.run(&attach(false)?).await?);
        let distribution = stepback_statemachines::distribution().with_registry(|mut registry| {
            registry.workflows = Workflows::new("other", []);
            registry
        });
        let other = Client::simulated(Settings { distribution, ..Settings::new(Engine::Sandbox) }, simulation);
        assert_eq!(other.list().await?[0].workflow, "eip-attach");
        assert!(matches!(other.show(&id).await?.state, ChangeState::Ended(shown) if shown.created == report.created));
        assert_eq!(other.request_of(&id).await?.unwrap()["target"], sample::WEB);
        assert!(!other.timeline(&id).await?.spans.is_empty());
        assert_eq!(other.why(&"web".parse().unwrap()).await.resources[0].changes[0].id, id);
        let error = other.undo(&id, UndoOptions::default()).await.unwrap_err();
        assert_eq!((error.kind, &*error.message), (ErrorKind::NotInstalled, "`other` has no workflow `eip-attach`"));
        Ok(())
    });
}
