//! The login that `storm.zookeeper.auth.*` gives.

use crate::conf::{Conf, ConfError};

const SCHEME: &str = "storm.zookeeper.auth.scheme";
const PAYLOAD: &str = "storm.zookeeper.auth.payload";
const USER: &str = "storm.zookeeper.auth.user";
const PASSWORD: &str = "storm.zookeeper.auth.password";
pub(super) const DIGEST: &str = "digest";

/// `user:password`, if the conf has a login for ZooKeeper. Half a login is an error, since the
/// cluster would silently stay open.
pub fn digest_login(conf: &Conf) -> Result<Option<String>, ConfError> {
    let text = |key| {
        // YAML reads 0123 or `no` as other values, which would not be the password as typed.
        let text = conf.typed(key, "text, in quotes", |value| value.as_str())?;
        Ok(text.filter(|text| !text.is_empty()))
    };
    let missing = |key: &str| Err(ConfError::Missing { key: key.to_owned() });
    let scheme = text(SCHEME)?;
    if scheme.is_some() {
        conf.typed(SCHEME, DIGEST, |value| value.as_str().filter(|scheme| *scheme == DIGEST))?;
    }
    match (text(PAYLOAD)?, text(USER)?, text(PASSWORD)?) {
        (Some(_), ..) => conf.typed(PAYLOAD, "user:password", |value| {
            let (user, password) = value.as_str()?.split_once(':')?;
            (!user.is_empty() && !password.is_empty()).then(|| format!("{user}:{password}"))
        }),
        (None, Some(user), Some(password)) => Ok(Some(format!("{user}:{password}"))),
        (None, Some(_), None) => missing(PASSWORD),
        (None, None, Some(_)) => missing(USER),
        (None, None, None) if scheme.is_some() => missing(PAYLOAD),
        (None, None, None) => Ok(None),
    }
}

/// Whether the conf, which may be masked, has a login.
pub fn has_login(conf: &Conf) -> bool {
    [PAYLOAD, PASSWORD].iter().any(|key| conf.get(key).is_some_and(|set| set.as_str() != Some("")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(settings: &[(&str, &str)]) -> Result<Option<String>, String> {
        digest_login(&settings.iter().copied().collect()).map_err(|error| error.to_string())
    }

    #[test]
    fn either_pair_of_keys_gives_the_login() {
        assert_eq!(login(&[(SCHEME, "")]), Ok(None));
        for settings in [[(SCHEME, DIGEST), (PAYLOAD, "a:b:c")], [(USER, "a"), (PASSWORD, "b:c")]] {
            assert_eq!(login(&settings).unwrap().unwrap(), "a:b:c");
        }
    }

    #[test]
    fn half_a_login_is_refused_without_showing_it() {
        for (setting, named) in [
            ((SCHEME, DIGEST), PAYLOAD),
            ((SCHEME, "sasl"), SCHEME),
            ((PAYLOAD, "hunter2"), "user:password"),
            ((USER, "ann"), PASSWORD),
            ((PASSWORD, "hunter2"), USER),
        ] {
            let error = login(&[setting]).unwrap_err();
            assert!(error.contains(named) && !error.contains("hunter2"), "{error}");
        }
    }
}
