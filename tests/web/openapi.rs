//! A client that holds every reply to the OpenAPI document that nimbus serves.
//!
//! It is stricter than JSON Schema: a field that the document does not name is a fault too.

use std::collections::BTreeSet;

use axum::body::Bytes;
use axum::http::Request;
use jstorm_http::client::{self, Reply};
use serde_json::Value;

const BASE: &str = "/api/v1";

pub struct Api {
    pub address: String,
    document: Value,
    /// The operations that have not yet been seen to succeed.
    pub untried: BTreeSet<String>,
}

pub fn send(address: &str, request: Request<Bytes>) -> Reply {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(client::send(address, request)).unwrap()
}

impl Api {
    pub fn at(address: &str) -> Api {
        let request = Request::get(format!("{BASE}/openapi.json")).body(Bytes::new()).unwrap();
        let document: Value = send(address, request).json().unwrap();
        let untried = members(&document["paths"]).map(|(path, _)| path.clone()).collect();
        Api { address: address.to_owned(), document, untried }
    }

    #[track_caller]
    pub fn get(&mut self, path: &str) -> Value {
        let (status, reply) = self.call("GET", path, &[], "");
        assert_eq!(status, 200, "{path}: {reply}");
        reply
    }

    #[track_caller]
    pub fn call(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, Value) {
        let mut request = Request::builder().method(method).uri(format!("{BASE}{path}"));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let reply = send(&self.address, request.body(body.to_owned().into()).unwrap());
        let status = reply.status.as_u16();
        let json = serde_json::from_slice(&reply.body)
            .unwrap_or_else(|_| panic!("{path} gave {status} and no JSON: {}", reply.text()));

        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let (template, operations) = members(&self.document["paths"])
            .find(|(template, _)| fits(template, route))
            .unwrap_or_else(|| panic!("{route} is not documented"));
        let operation = &operations[method.to_lowercase()];
        let response = &operation["responses"][if status == 200 { "200" } else { "default" }];
        let schema = &self.resolve(response)["content"]["application/json"]["schema"];
        self.check(schema, &json).unwrap_or_else(|fault| panic!("{method} {path}: {fault}"));
        if status == 200 {
            for (name, _) in query.split('&').filter_map(|pair| pair.split_once('=')) {
                let mut known = operation["parameters"].as_array().into_iter().flatten();
                assert!(known.any(|it| self.resolve(it)["name"] == name), "{path}: {name}");
            }
            if !body.is_empty() {
                let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
                self.check(schema, &serde_json::from_str(body).unwrap()).unwrap();
            }
            self.untried.remove(template);
        }
        (status, json)
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        let Some(reference) = node["$ref"].as_str() else { return node };
        self.document.pointer(&reference[1..]).unwrap_or_else(|| panic!("no {reference}"))
    }

    fn check(&self, schema: &Value, value: &Value) -> Result<(), String> {
        let schema = self.resolve(schema);
        if schema.is_null() {
            return Err("it is not documented".to_owned());
        }
        if let Some(options) = schema["oneOf"].as_array() {
            let faults: Vec<_> =
                options.iter().filter_map(|it| self.check(it, value).err()).collect();
            return if faults.len() + 1 == options.len() {
                Ok(())
            } else {
                Err(faults.join(" / "))
            };
        }
        let kinds = match &schema["type"] {
            Value::Null => return Ok(()),
            Value::Array(kinds) => kinds.as_slice(),
            kind => std::slice::from_ref(kind),
        };
        if !kinds.iter().any(|kind| is_a(kind.as_str().unwrap(), value))
            || schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value))
        {
            return Err(format!("{value} does not fit {kinds:?} {}", schema["enum"]));
        }
        let mut required = schema["required"].as_array().into_iter().flatten();
        if let Some(absent) = required.find(|name| value.get(name.as_str().unwrap()).is_none()) {
            return Err(format!("{absent} is missing"));
        }
        for (name, member) in members(value) {
            let schema = schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
            self.check(schema, member).map_err(|fault| format!("{name}: {fault}"))?;
        }
        value.as_array().into_iter().flatten().try_for_each(|it| self.check(&schema["items"], it))
    }
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn fits(template: &str, route: &str) -> bool {
    template.split('/').count() == route.split('/').count()
        && template.split('/').zip(route.split('/')).all(|(a, b)| a == b || a.starts_with('{'))
}

fn is_a(kind: &str, value: &Value) -> bool {
    match kind {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => panic!("no such type: {kind}"),
    }
}
