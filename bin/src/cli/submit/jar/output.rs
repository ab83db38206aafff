//! Reads the standard error of a submitting JVM. The user's own lines pass through. Stock's
//! submitter logs the topology's secrets and buries a refusal in stack traces, so its lines don't.

const MARK: &str = "[submitter ";
const UNCAUGHT: &str = "Exception in thread \"main\" ";
const REFUSALS: [&str; 3] =
    ["TopologyAssignException(msg:", "InvalidTopologyException(msg:", "AlreadyAliveException(msg:"];
/// The 2.2.1 client checks the name itself, and waives that only for a hot deploy.
const NAME_TAKEN_FIX: &str = "kill it, choose another name, or add \
    -c topology.hot.deploy.enable=true to replace or upgrade it";
/// An uncaught exception is held back until its cause is known; a longer one is let go.
const TRACE_BYTES_MAX: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub enum Event {
    /// Text to show as it is.
    Show(String),
    UploadStarted(String),
    UploadEnded,
    Submitted(String),
}

/// How a failure that the submitter knows about ended `main`.
#[derive(Debug, PartialEq)]
pub enum Failure {
    Refused(String),
    NoZooKeeper,
    NoNimbus,
}

#[derive(Default)]
pub struct JarOutput {
    trace: Option<String>,
    /// Shown only if `main` swallowed the exception.
    warning: Option<String>,
}

impl JarOutput {
    /// Takes one line, with its line break.
    pub fn read(&mut self, line: &str) -> Option<Event> {
        if let Some((level, message)) =
            line.strip_prefix(MARK).and_then(|rest| rest.split_once("] "))
        {
            return self.submitter_said(level, message.trim());
        }
        // Stock's exception for a missing nimbus carries every setting, secrets included.
        if line.starts_with("Configuration is {") {
            return None;
        }
        match &mut self.trace {
            None if line.starts_with(UNCAUGHT) => self.trace = Some(line.to_owned()),
            None => return Some(Event::Show(line.to_owned())),
            Some(trace) if trace.len() < TRACE_BYTES_MAX => trace.push_str(line),
            Some(_) => return self.trace.take().map(|trace| Event::Show(trace + line)),
        }
        None
    }

    fn submitter_said(&mut self, level: &str, message: &str) -> Option<Event> {
        if let Some(rest) = message.strip_prefix("Uploading topology jar ") {
            return rest
                .rsplit_once(" to assigned")
                .map(|(jar, _)| Event::UploadStarted(jar.into()));
        }
        if let Some(name) = message.strip_prefix("Finished submitting topology: ") {
            return Some(Event::Submitted(name.to_owned()));
        }
        if level != "INFO" || message.contains(" is not existed: ") {
            self.warning = Some(message.to_owned());
        }
        message.starts_with("Successfully uploaded").then_some(Event::UploadEnded)
    }

    /// Lets go of a held trace that is the user's own. Call it when the JVM falls silent, since
    /// other threads can keep it alive long after `main` has died.
    pub fn pause(&mut self) -> Option<Event> {
        self.trace.take_if(|trace| classify(trace).is_none()).map(Event::Show)
    }

    /// The failure that ended `main`, or else the submitter's last warning.
    pub fn end(self) -> Result<Option<String>, Failure> {
        self.trace.as_deref().and_then(classify).map_or(Ok(self.warning), Err)
    }
}

fn classify(trace: &str) -> Option<Failure> {
    if !trace.contains("at backtype.storm.") {
        return None;
    }
    let headline = trace.split("\n\tat ").next()?.trim_end();
    if let Some((_, message)) = REFUSALS.iter().find_map(|refusal| headline.split_once(refusal)) {
        let words: Vec<_> =
            message.strip_suffix(')').unwrap_or(message).split_whitespace().collect();
        return Some(Failure::Refused(words.join(" ")));
    }
    if let Some((_, rest)) = headline.split_once("Topology with name `") {
        let (name, problem) = rest.split_once('`')?;
        return Some(Failure::Refused(match problem.contains("already") {
            true => format!("{name} is running already; {NAME_TAKEN_FIX}"),
            false => format!("no topology named {name} is running, so none can be replaced"),
        }));
    }
    if trace.contains("No alive nimbus") {
        return Some(Failure::NoNimbus);
    }
    let finding_nimbus = trace.contains("ThriftClient.getMasterByZk");
    (finding_nimbus && trace.contains("ConnectionLoss")).then_some(Failure::NoZooKeeper)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_own_exception_is_shown_whole() {
        let trace =
            "Exception in thread \"main\" java.lang.Error: x\n\tat Main.main(Main.java:3)\n";
        let mut output = JarOutput::default();
        assert!(trace.split_inclusive('\n').all(|line| output.read(line).is_none()));
        assert_eq!(output.pause(), Some(Event::Show(trace.to_owned())));
        assert_eq!(output.end(), Ok(None));
    }

    #[test]
    fn a_refusal_that_main_swallows_is_still_reported() {
        let mut output = JarOutput::default();
        assert_eq!(output.read("[submitter INFO] Submitting with conf {\"password\":1}\n"), None);
        assert_eq!(output.read("[submitter WARN] Failed to assign no slots\n"), None);
        assert_eq!(output.end(), Ok(Some("Failed to assign no slots".to_owned())));
    }
}
