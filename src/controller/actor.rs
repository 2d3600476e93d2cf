//! One task for each object, which owns all that is remembered about it and makes one pass at a time.

use std::{sync::Arc, time::Instant};

use tokio::sync::watch;

use super::{
    Context, metrics,
    store::{Store, Waker},
};
use crate::{
    api::{Custom, Spec, names},
    cluster::{ApiError, Change, Follow, Head, decode},
    plan::PalletName,
    tasks::{Next, Reconciler},
};

pub trait Actor: Sized + Send + 'static {
    type Spec: Spec;
    type Word: Default + Clone + PartialEq + Send;

    fn store(context: &Context) -> &Store<Self::Spec, Self::Word>;

    /// Called for each change to an object, its status included.
    fn touched(_context: &Context, _object: &Custom<Self::Spec>) {}

    fn new(context: &Context, name: PalletName, waker: Waker) -> Self;

    /// Returns when the next pass is due, if nothing wakes the task before.
    fn pass(
        &mut self,
        context: &Arc<Context>,
        object: &Custom<Self::Spec>,
    ) -> impl Future<Output = Option<Instant>> + Send;

    /// Called when the object is gone.
    fn retire(self, context: &Context);
}

pub fn collection<S: Spec>() -> String {
    format!("/apis/{}/{}", names::API_VERSION, S::PLURAL)
}

/// Puts an object in its store, and sees that it has a task.
pub fn admit<A: Actor>(context: &Arc<Context>, object: Custom<A::Spec>) {
    let name = object.name().to_owned();
    if let Some((name, waker)) = A::store(context).put(object) {
        let (context, task) = (context.clone(), Task::<A> { context: context.clone(), name, current: None });
        tokio::spawn(async move {
            context.started.cancelled().await;
            context.tasks.run(waker, task).await;
        });
    }
    A::store(context).get(&name).iter().for_each(|object| A::touched(context, object));
}

/// Keeps the store up to date. Returns only if the CRD is not, or no longer, installed.
pub async fn follow<A: Actor>(context: &Arc<Context>, listed: watch::Sender<bool>) -> ApiError {
    let store = A::store(context);
    let selector = context.scope.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let follow =
        Follow { client: context.cluster.client.clone(), collection: collection::<A::Spec>(), selector, whole: true };
    let kind = A::Spec::KIND;
    let sink = |change: Change| match change {
        Change::Listing => store.begin_listing(),
        Change::Listed => {
            store.end_listing();
            listed.send_replace(true);
        }
        Change::Put(json) => match decode(json) {
            Ok(object) => admit::<A>(context, object),
            Err(_) => {
                let name = decode::<Head>(json).unwrap_or_default().metadata.name;
                tracing::error!(kind, name, "passing over an object that does not match this release's CRD");
            }
        },
        Change::Removed(json) => {
            let metadata = decode::<Head>(json).unwrap_or_default().metadata;
            let last = store.get(&metadata.name);
            store.remove(&metadata.name, &metadata.uid);
            last.iter().for_each(|object| A::touched(context, object));
        }
        Change::Failing(error) => tracing::warn!(kind, %error, "cannot list"),
    };
    follow.run(sink).await
}

struct Task<A> {
    context: Arc<Context>,
    name: PalletName,
    /// With its object's UID, and no actor after a panic.
    current: Option<(String, Option<Box<A>>)>,
}

impl<A: Actor> Reconciler for Task<A> {
    async fn pass(&mut self, waker: &Waker) -> Next {
        let Self { context, name, current } = self;
        let fresh = || Box::new(A::new(context, name.clone(), waker.clone()));
        let object = A::store(context).get(name);
        if let Some((_, actor)) = current.take_if(|(uid, _)| object.as_ref().is_none_or(|it| it.uid() != uid)) {
            actor.unwrap_or_else(fresh).retire(context);
        }
        let Some(object) = object else {
            return if A::store(context).retire(name) { Next::End } else { Next::Sleep(Some(Instant::now())) };
        };
        let actor = current.get_or_insert_with(|| (object.uid().to_owned(), None)).1.get_or_insert_with(fresh);
        let began = Instant::now();
        let alarm = actor.pass(context, &object).await;
        context.worked.notify_one();
        metrics::note_pass(A::Spec::KIND, began.elapsed(), false);
        Next::Sleep(alarm)
    }

    fn restart(&mut self) {
        tracing::error!(kind = A::Spec::KIND, name = %self.name, "a pass panicked; starting afresh from the status");
        metrics::note_pass(A::Spec::KIND, <_>::default(), true);
        self.current.iter_mut().for_each(|(_, actor)| *actor = None);
    }
}
