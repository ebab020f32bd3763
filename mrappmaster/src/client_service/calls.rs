//! Answers the calls of [`super::protocol`].

use std::sync::Arc;

use heddle_common::blocking;
use heddle_common::ipc::{Call, Caller, Method, RemoteError, Router};
use heddle_mapreduce::{JobId, TaskAttemptId};
use heddle_yarn::required;
use prost::Message;

use super::protocol::Protocol;
use super::{Loan, Operation, Refusal, Service, proto, reports};
use crate::history::RECORD;

type Reply<T> = Result<T, RemoteError>;

struct Routes<S>(Router<S>, Arc<Service>);

impl<S: Clone + Send + Sync + 'static> Routes<S> {
    fn add<Q, R>(self, method: &Method<Q, R>, handler: fn(&Service, &Caller, Q) -> Reply<R>) -> Self
    where
        Q: Message + Default + 'static,
        R: Message + 'static,
    {
        let service = self.1.clone();
        let route = move |_, call: Call, request| {
            let service = service.clone();
            async move {
                // Boxed, so that every job binary holds one copy of the runtime's task code for all methods.
                let (sender, reply) = std::sync::mpsc::channel();
                let work: Box<dyn FnOnce() + Send> =
                    Box::new(move || drop(sender.send(handler(&service, &call.caller, request))));
                blocking(work).await;
                reply.try_recv().expect("the work has run")
            }
        };
        Self(self.0.route(method, route), self.1)
    }
}

impl Service {
    pub fn add_calls<S: Clone + Send + Sync + 'static>(
        self: Arc<Self>,
        router: Router<S>,
        protocol: &Protocol,
    ) -> Router<S> {
        let routes = Routes(router, self)
            .add(&protocol.job_report, job_report)
            .add(&protocol.counters, counters)
            .add(&protocol.task_reports, task_reports)
            .add(&protocol.attempt_report, attempt_report)
            .add(&protocol.events, events)
            .add(&protocol.diagnostics, diagnostics)
            .add(&protocol.kill_job, kill_job)
            .add(&protocol.kill_attempt, |service, caller, request| {
                service.stop_attempt(required(request.task_attempt_id, "attempt")?, false, Some(caller))?;
                Ok(proto::KillTaskAttemptResponse {})
            })
            .add(&protocol.fail_attempt, |service, caller, request| {
                service.stop_attempt(required(request.task_attempt_id, "attempt")?, true, Some(caller))?;
                Ok(proto::FailTaskAttemptResponse {})
            })
            .add(&protocol.record, |service, caller, job| {
                Ok(RECORD.encode(&**service.whole_record(job.try_into()?, caller)?))
            });
        routes.0
    }

    fn whole_record(&self, job: JobId, caller: &Caller) -> Result<Loan<'_>, Refusal> {
        let record = self.record(job, Some(caller))?;
        self.check(&record, Some(caller), Operation::View)?;
        Ok(record)
    }

    pub(super) fn stop_attempt(
        &self,
        attempt: TaskAttemptId,
        is_failure: bool,
        caller: Option<&Caller>,
    ) -> Result<(), Refusal> {
        let job = self.control(attempt.task.job, caller)?;
        let verb = if is_failure { "Fail" } else { "Kill" };
        let reason =
            format!("{verb} task attempt {attempt} received from {}", caller.map_or("", |it| &it.user));
        if job.stop_attempt(attempt, is_failure, reason) {
            return Ok(());
        }
        Err(Refusal::Invalid(format!("{attempt} is not running")))
    }
}

/// Hadoop's clients take a reply without a report to mean that there is no such job.
fn job_report(
    service: &Service,
    caller: &Caller,
    request: proto::GetJobReportRequest,
) -> Reply<proto::GetJobReportResponse> {
    let record = match service.record(required(request.job_id, "job")?, Some(caller)) {
        Err(Refusal::UnknownJob(_)) => return Ok(proto::GetJobReportResponse { job_report: None }),
        found => found?,
    };
    let report = proto::JobReport {
        job_file: Some(service.conf_url(&record)),
        tracking_url: service.source.page_url(record.summary.id),
        ..reports::job(service.view(&record, Some(caller)))
    };
    Ok(proto::GetJobReportResponse { job_report: Some(report) })
}

fn counters(
    service: &Service,
    caller: &Caller,
    request: proto::GetCountersRequest,
) -> Reply<proto::GetCountersResponse> {
    let record = service.whole_record(required(request.job_id, "job")?, caller)?;
    Ok(proto::GetCountersResponse { counters: Some((&record.counters()).into()) })
}

fn task_reports(
    service: &Service,
    caller: &Caller,
    request: proto::GetTaskReportsRequest,
) -> Reply<proto::GetTaskReportsResponse> {
    let record = service.record(required(request.job_id, "job")?, Some(caller))?;
    let task_reports = reports::tasks(service.view(&record, Some(caller)), request.task_type().into());
    Ok(proto::GetTaskReportsResponse { task_reports })
}

fn attempt_report(
    service: &Service,
    caller: &Caller,
    request: proto::GetTaskAttemptReportRequest,
) -> Reply<proto::GetTaskAttemptReportResponse> {
    let id: TaskAttemptId = required(request.task_attempt_id, "attempt")?;
    let record = service.whole_record(id.task.job, caller)?;
    let attempt = record.attempt(id).ok_or_else(|| unknown(id))?;
    Ok(proto::GetTaskAttemptReportResponse { task_attempt_report: Some(reports::attempt(&record, attempt)) })
}

fn events(
    service: &Service,
    caller: &Caller,
    request: proto::GetTaskAttemptCompletionEventsRequest,
) -> Reply<proto::GetTaskAttemptCompletionEventsResponse> {
    let record = service.record(required(request.job_id, "job")?, Some(caller))?;
    let [first, most] = [request.from_event_id(), request.max_events()].map(|number| number.max(0) as usize);
    Ok(proto::GetTaskAttemptCompletionEventsResponse {
        completion_events: reports::events(&record, first, most),
    })
}

fn diagnostics(
    service: &Service,
    caller: &Caller,
    request: proto::GetDiagnosticsRequest,
) -> Reply<proto::GetDiagnosticsResponse> {
    let id: TaskAttemptId = required(request.task_attempt_id, "attempt")?;
    let record = service.whole_record(id.task.job, caller)?;
    let text = record.attempt(id).ok_or_else(|| unknown(id))?.diagnostics.clone();
    Ok(proto::GetDiagnosticsResponse {
        diagnostics: Vec::from_iter(Some(text).filter(|text| !text.is_empty())),
    })
}

fn kill_job(
    service: &Service,
    caller: &Caller,
    request: proto::KillJobRequest,
) -> Reply<proto::KillJobResponse> {
    let id: JobId = required(request.job_id, "job")?;
    let reason = format!("Kill job {id} received from {} at {}", caller.user, caller.peer.ip());
    service.control(id, Some(caller))?.kill(reason);
    Ok(proto::KillJobResponse {})
}

fn unknown(attempt: TaskAttemptId) -> Refusal {
    Refusal::NotFound(format!("Unknown TaskAttempt {attempt}"))
}
