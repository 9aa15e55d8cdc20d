//! The built-in agent's four tools, for a client that has none of its own.

use std::sync::Arc;

use anyhow::Result;
use cotter_agents::builtin::IDENTITY;
use cotter_tools::{Call, Cancel, Content, Execution, Local, Output, Spec, Tools};
use rmcp::handler::server::router::tool::{ToolRoute, ToolRouter};
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Server;

/// The calls that are running, so that no command outlives the server.
#[derive(Clone, Default)]
pub struct Calls {
    running: TaskTracker,
    ending: CancellationToken,
}

impl Calls {
    pub async fn stop(&self) {
        self.ending.cancel();
        self.running.close();
        self.running.wait().await;
    }

    async fn run(&self, tools: Tools, call: Call, withdrawn: CancellationToken) -> Option<Output> {
        let cancel = Cancel::default();
        let _waiting = cancel.on_drop();
        let output = self.running.spawn_blocking(move || tools.run(&call, &cancel, &mut |_| {}));
        self.ending.run_until_cancelled(withdrawn.run_until_cancelled(output)).await??.ok()
    }
}

fn result(Output { content, is_error, .. }: Output) -> CallToolResult {
    let block = |part| match part {
        Content::Text { text } => ContentBlock::text(text),
        Content::Image { data, mime_type } => ContentBlock::image(data, mime_type),
    };
    let content = content.into_iter().map(block).collect();
    if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}

fn route(
    Spec { name, description, schema }: Spec,
    tools: Tools,
    calls: Calls,
) -> ToolRoute<Server> {
    let only_reads = name == "read";
    let annotations = ToolAnnotations::new()
        .read_only(only_reads)
        .destructive(!only_reads)
        .open_world(name == "bash");
    let tool =
        Tool::new(name, description, rmcp::model::object(schema)).with_annotations(annotations);
    ToolRoute::new_dyn(tool, move |context: ToolCallContext<'_, Server>| {
        let (tools, calls) = (tools.clone(), calls.clone());
        Box::pin(async move {
            let output = match Call::of(name, Value::Object(context.arguments.unwrap_or_default()))
            {
                Ok(call) => calls.run(tools, call, context.request_context.ct).await,
                Err(refusal) => Some(*refusal),
            };
            Ok(result(
                output.unwrap_or_else(|| cotter_tools::Fault::Cancelled.output("Cancelled.")),
            )
            .into())
        })
    })
}

pub fn router(command_prefix: Option<String>, calls: &Calls) -> Result<ToolRouter<Server>> {
    // The daemon takes no approval from a command that is marked so.
    let mark = |execution: &mut Execution| {
        execution.variables.insert(IDENTITY.into(), Some("1".into()));
        Ok(())
    };
    let tools = Tools {
        command_prefix,
        prepare: Some(Arc::new(mark)),
        ..Tools::new(Local::new(".".as_ref())?)
    };
    let routes = cotter_tools::specs().map(|spec| route(spec, tools.clone(), calls.clone()));
    Ok(routes.into_iter().fold(ToolRouter::new(), ToolRouter::with_route))
}
