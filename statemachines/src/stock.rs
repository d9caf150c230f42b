//! Turns the list of workflows into their modules, and into the functions by which programs get them.

macro_rules! workflows {
    (@entry $make:ident, $fields:ty) => { stepback_core::WorkflowEntry::$make::<$fields>() };
    (@entry $make:ident, $fields:ty, $entry:expr) => { $entry };
    ($($module:ident::$fields:ident $(= $entry:expr)?,)+) => {
        $(pub mod $module;)+

        fn listed(entries: &[stepback_core::WorkflowEntry]) -> stepback_core::Workflows {
            stepback_core::Workflows::new("stepback", entries.iter().copied()).with_companion(env_resource::COMPANION)
        }

        /// The workflows that come with stepback. It refers to no function and no checker, so that a Lambda binary
        /// that uses it stays small.
        pub fn workflows() -> &'static stepback_core::Workflows {
            static ALL: std::sync::LazyLock<stepback_core::Workflows> = std::sync::LazyLock::new(|| {
                listed(&[$(stock::workflows!(@entry of, $module::$fields $(, $entry)?)),+])
            });
            &ALL
        }

        /// The same workflows for a Lambda binary that plans nothing, and so can be smaller still.
        pub fn workflows_without_planners() -> &'static stepback_core::Workflows {
            static ALL: std::sync::LazyLock<stepback_core::Workflows> = std::sync::LazyLock::new(|| {
                listed(&[$(stock::workflows!(@entry without_planner, $module::$fields $(, $entry)?)),+])
            });
            &ALL
        }

        /// Those workflows with their functions, and with what `done` means for each.
        pub fn distribution() -> stepback_rehearsal::Distribution {
            static STOCK: std::sync::LazyLock<stepback_rehearsal::Distribution> = std::sync::LazyLock::new(|| {
                stepback_rehearsal::Distribution::new(stepback_core::Registry { workflows: workflows().clone(), binaries: binaries::all() })
                    $(.with_done::<$module::$fields>(stock::workflows!(@entry of, $module::$fields $(, $entry)?).name()))+
            });
            STOCK.clone()
        }
    };
}

pub(crate) use workflows;
