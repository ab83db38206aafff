//! Types an unquoted YAML value by the 1.1 rules of stock's SnakeYAML.

use crate::conf::Value;

pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => f64::NAN.into(),
        _ => number(text).unwrap_or_else(|| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits = digits.replace('_', "");
    let Some(magnitude) = integer(&digits) else {
        return float(&digits).map(|magnitude| Value::Double(f64::from(sign) * magnitude));
    };
    // Past 64 bits it stays text, which loses no digit.
    let whole = i64::try_from(i128::from(sign) * magnitude).ok()?;
    Some(i32::try_from(whole).map_or(Value::Long(whole), Value::Int))
}

fn integer(digits: &str) -> Option<i128> {
    if let Some(hex) = digits.strip_prefix("0x") {
        unsigned(hex, 16)
    } else if let Some(binary) = digits.strip_prefix("0b") {
        unsigned(binary, 2)
    } else if digits.starts_with('0') {
        unsigned(digits, 8)
    } else {
        base_60(digits)
    }
}

fn unsigned(digits: &str, radix: u32) -> Option<i128> {
    let only_digits = digits.chars().all(|c| c.is_digit(radix));
    only_digits
        .then(|| i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
        .filter(|_| !digits.is_empty())
}

/// `90` or `1:30`.
fn base_60(digits: &str) -> Option<i128> {
    let mut places = digits.split(':');
    let first = unsigned(places.next()?, 10)?;
    places.try_fold(first, |total, place| {
        let place = unsigned(place, 10).filter(|number| place.len() <= 2 && *number < 60)?;
        Some(total.saturating_mul(60).saturating_add(place))
    })
}

fn float(digits: &str) -> Option<f64> {
    if matches!(digits, ".inf" | ".Inf" | ".INF") {
        return Some(f64::INFINITY);
    }
    if !digits.contains(':') {
        return digits.parse().ok();
    }
    let (whole, fraction) = digits.split_once('.')?;
    let fraction = fraction.chars().all(|c| c.is_ascii_digit()).then(|| format!("0.{fraction}"))?;
    Some(base_60(whole)? as f64 + fraction.parse::<f64>().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_values_get_stocks_types() {
        let typed: [(&str, Value); 12] = [
            ("off", false.into()),
            ("010", 8.into()),
            ("0x1F", 31.into()),
            ("0b11", 3.into()),
            ("-1_000", (-1000).into()),
            ("1:30", 90.into()),
            ("1:30.5", 90.5.into()),
            ("2147483648", Value::Long(1 << 31)),
            ("1e3", 1000.0.into()),
            ("08", 8.0.into()),
            ("-.inf", f64::NEG_INFINITY.into()),
            ("~", Value::Null),
        ];
        for (text, value) in typed {
            assert_eq!(resolve(text), value, "{text}");
        }
        for text in ["y", "tRUE", "0o17", "0x", "10:2181", "1.0d", "false.", "10.0.0.1", ".", "inf"]
        {
            assert_eq!(resolve(text), text.into());
        }
    }
}
