//! The DRPC server, with a caller and a spout on loopback.

use jstorm_common::conf::Conf;
use jstorm_nimbus::DrpcServer;
use jstorm_thrift::types::DRPCRequest;
use jstorm_thrift::{ClientOptions, DrpcClient, DrpcInvocationsClient, Exception, Result};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

struct Drpc {
    callers: String,
    spout: DrpcInvocationsClient,
}

impl Drpc {
    async fn start(conf: Conf) -> Self {
        let conf = conf
            .with("storm.local.hostname", "127.0.0.1")
            .with("drpc.port", 0)
            .with("drpc.invocations.port", 0);
        let server = DrpcServer::bind(&conf).unwrap();
        let [callers, workers] =
            [server.port(), server.invocations_port()].map(|port| format!("127.0.0.1:{port}"));
        tokio::spawn(server.run(CancellationToken::new()));
        Self {
            callers,
            spout: DrpcInvocationsClient::connect(&workers, ClientOptions::default())
                .await
                .unwrap(),
        }
    }

    fn call(&self, function: &'static str, arguments: &'static str) -> JoinHandle<Result<String>> {
        let address = self.callers.clone();
        tokio::spawn(async move {
            DrpcClient::connect(&address, ClientOptions::default())
                .await?
                .execute(function, arguments)
                .await
        })
    }

    async fn fetch(&mut self, function: &str) -> DRPCRequest {
        loop {
            let request = self.spout.fetch_request(function).await.unwrap();
            if !request.request_id.is_empty() {
                return request;
            }
        }
    }
}

#[tokio::test]
async fn each_request_is_handed_out_once_and_answered_to_its_caller() {
    let mut drpc = Drpc::start(Conf::new()).await;
    let (answered, failed) = (drpc.call("f", "one"), drpc.call("g", "two"));
    let (one, two) = (drpc.fetch("f").await, drpc.fetch("g").await);
    assert_eq!((one.func_args.as_str(), two.func_args.as_str()), ("one", "two"));
    assert_eq!(drpc.spout.fetch_request("f").await.unwrap().request_id, "");
    drpc.spout.result("unknown", Some("ignored")).await.unwrap();
    drpc.spout.fail_request(&two.request_id).await.unwrap();
    drpc.spout.result(&one.request_id, Some("one!")).await.unwrap();
    assert_eq!(answered.await.unwrap().unwrap(), "one!");
    let error = failed.await.unwrap().unwrap_err();
    assert!(error.is(Exception::DrpcExecution) && error.to_string() == "Request failed");
}

#[tokio::test]
async fn a_request_that_timed_out_is_not_handed_out() {
    let mut drpc = Drpc::start(Conf::new().with("drpc.request.timeout.secs", 1)).await;
    assert_eq!(drpc.call("f", "").await.unwrap().unwrap_err().to_string(), "Request timed out");
    assert_eq!(drpc.spout.fetch_request("f").await.unwrap().request_id, "");
}

#[tokio::test]
async fn a_full_queue_refuses_only_its_function_until_a_caller_leaves() {
    let mut drpc =
        Drpc::start(Conf::new().with("drpc.worker.threads", 1).with("drpc.queue.size", 0)).await;
    let waiting = drpc.call("f", "first");
    drpc.fetch("f").await;
    assert!(
        drpc.call("f", "second")
            .await
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("drpc.queue.size")
    );
    let _other = drpc.call("g", "other");
    assert_eq!(drpc.fetch("g").await.func_args, "other");

    waiting.abort();
    loop {
        let _retry = drpc.call("f", "third");
        if drpc.spout.fetch_request("f").await.unwrap().func_args == "third" {
            break;
        }
    }
}
