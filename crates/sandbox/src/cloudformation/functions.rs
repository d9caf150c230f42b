//! Reads the calls of intrinsic functions in a template.

use serde_json::Value;

/// A function's name and argument, if the value is a call of one.
pub fn call(value: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = value.as_object().filter(|fields| fields.len() == 1)?.iter().next()?;
    (name == "Ref" || name.starts_with("Fn::")).then_some((name, argument))
}

pub fn arguments<'a, const N: usize>(name: &str, argument: &'a Value) -> Result<&'a [Value; N], String> {
    let items = argument.as_array().and_then(|items| items.as_slice().try_into().ok());
    items.ok_or_else(|| format!("Template error: {name} requires a list argument with {N} elements"))
}

/// The resource and the attribute that `Fn::GetAtt` names.
pub fn attribute_path(argument: &Value) -> Result<(&str, &str), String> {
    let path =
        argument.as_str().map_or_else(|| argument[0].as_str().zip(argument[1].as_str()), |path| path.split_once('.'));
    path.ok_or_else(|| "Template error: every Fn::GetAtt object requires a resource name and an attribute".into())
}

pub enum Piece<'a> {
    Text(&'a str),
    Given(&'a Value),
    Name(&'a str),
}

/// What the argument of `Fn::Sub` is made of.
pub fn pieces(argument: &Value) -> Result<Vec<Piece<'_>>, String> {
    let malformed = || "Template error: One or more Fn::Sub intrinsic functions don't specify expected arguments.";
    let (mut rest, mut pieces) = (argument.as_str().or(argument[0].as_str()).ok_or_else(malformed)?, Vec::new());
    while let Some((before, after)) = rest.split_once("${") {
        pieces.push(Piece::Text(before));
        if let Some(literal) = after.strip_prefix('!') {
            pieces.push(Piece::Text("${"));
            rest = literal;
        } else {
            let (name, after) = after.split_once('}').ok_or_else(malformed)?;
            pieces.push(argument[1].get(name.trim()).map_or(Piece::Name(name.trim()), Piece::Given));
            rest = after;
        }
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}
