//! How a dependency in the state orders the operations on two objects. These are Terraform's rules.
//!
//! In the examples, a server depends on its network.

/// What an operation does to an object, as far as the order is concerned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Effect {
    /// Reading a data source counts as this too.
    CreateOrUpdate,
    /// The usual delete, which clears the way before anything is created.
    EarlyDelete,
    /// A delete under `create_before_destroy`, which waits until nothing uses the object any more.
    LateDelete,
    /// Ordered as an early delete, so that an object stays managed while the delete of a dependent fails.
    Forget,
}

impl Effect {
    pub(super) const ALL: [Self; 4] = [Self::CreateOrUpdate, Self::EarlyDelete, Self::LateDelete, Self::Forget];

    pub(super) fn is_delete(self) -> bool {
        self != Self::CreateOrUpdate
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum First {
    Dependent,
    Dependency,
}

/// Which of two operations goes first, where one is on an object that depends on the other's object.
pub(super) fn goes_first(dependent: Effect, dependency: Effect) -> Option<First> {
    use Effect::{CreateOrUpdate, EarlyDelete, Forget, LateDelete};

    match (dependent, dependency) {
        // Both are destroyed. A network cannot go while a server is in it:
        //     delete server, delete network
        (EarlyDelete | LateDelete | Forget, EarlyDelete | LateDelete | Forget) => Some(First::Dependent),

        // The server is removed, and the network loses the subnet that the server was in:
        //     delete server, update network
        (EarlyDelete | Forget, CreateOrUpdate) => Some(First::Dependent),

        // The same with `create_before_destroy` on the server, whose old object is kept until all else is done:
        //     update network, delete server
        (LateDelete, CreateOrUpdate) => Some(First::Dependency),

        // The network is removed or replaced, and the server stays:
        //     delete network, (create network,) update server
        (CreateOrUpdate, EarlyDelete | Forget) => Some(First::Dependency),

        // The same with `create_before_destroy` on the network. The server leaves it before it goes:
        //     (create network,) update server, delete old network
        (CreateOrUpdate, LateDelete) => Some(First::Dependent),

        // The state says nothing about new values. The references in the configuration order these.
        (CreateOrUpdate, CreateOrUpdate) => None,
    }
}

/// How much an edge matters, the most important first.
///
/// The rules can contradict each other. When the server and the network swap the direction of their dependency, for
/// instance, the state lists both directions until the change is applied. The less important edges then give way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// Never gives way: a value that an operation needs, or the two halves of one replacement.
    #[default]
    Required,
    /// Between two deletes, for a dependency that the configuration no longer has. It comes from an earlier
    /// configuration, so it is probably real, though a failed apply can leave one that never took effect.
    AppliedDependency,
    /// Between two deletes, for a dependency that the configuration has. A plan adds those to the state while it
    /// refreshes, so the old objects may never have had it.
    DeclaredDependency,
    /// Between two deletes, the later one of a deposed object. A dependency on an instance does not say which of its
    /// objects it means, and seldom means a deposed one.
    OnDeposedObject,
    /// As `DeclaredDependency`, where the state also lists the opposite direction, which is then probably the true one.
    ReversedDependency,
    /// Between two deletes, through other instances, whose dependencies may have changed since.
    IndirectDependency,
    /// Between a delete and the create or update of another object.
    DeleteAndCreate,
    /// As `AcrossProviders`, for an edge that would otherwise be an `AppliedDependency`, and so is likelier to be real.
    AppliedAcrossProviders,
    /// Between the objects of two provider configurations. Terraform drops these from a cycle too: one provider may be
    /// configured from an object of the other, and can then delete nothing before that object is created.
    AcrossProviders,
    /// An edge that no object is known to need. There are three kinds:
    ///
    /// - A create or a read waits for the deletes of what was removed from a module that it depends on.
    /// - A deposed object is also ordered by the dependencies of its successor.
    /// - One of the two operations is a forget, which changes only the state.
    Precaution,
    /// For the sake of an action: what depends on a resource waits for its actions, and what a destroy action refers to
    /// is deleted after it has run.
    AroundAction,
}
