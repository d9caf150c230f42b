//! The macro [`declare!`](crate::declare), and the trait that it implements.

use serde_json::{Map, Value};

use super::declaration::{Declaration, one_line};
use super::fields::Fields;
use super::format::{self, FieldType, Format};
use super::member::{Member, Storable};

/// A struct whose members are the fields of a request, or of an object within one.
/// [`declare!`](crate::declare) implements it.
///
/// Its `Serialize` and `Deserialize` are for storage. They check nothing, so that a rule that becomes stricter
/// never makes an earlier change unreadable.
pub trait Declared: Storable {
    /// Its fields, with their documentation and their JSON Schema.
    fn declaration() -> &'static Declaration;

    /// Reads and checks what a user wrote. The result counts only if [`Fields::finish`] then finds no problem.
    fn read(fields: &mut Fields<'_>) -> Option<Self>;

    /// Its format as a field's value, in a place where one of its own fields is not allowed.
    fn format_without(name: &'static str) -> Format<Self> {
        format::object(&Self::declaration().clone().without(name), move |fields| {
            fields.hide(name);
            Self::read(fields)
        })
    }
}

impl<T: Declared> FieldType for T {
    fn format() -> Format<Self> {
        format::object(T::declaration(), T::read)
    }
}

/// A member that is itself declared, and whose fields are written directly among those of the outer object.
pub struct Flattened;

impl<T: Declared> Member<T> for Flattened {
    fn declare(&self, _: &'static str, _: &str, object: &mut Declaration) {
        object.extend(T::declaration());
    }

    fn read(&self, _: &'static str, fields: &mut Fields<'_>) -> Option<T> {
        T::read(fields)
    }

    fn store(&self, _: &'static str, value: &T, object: &mut Map<String, Value>) -> serde_json::Result<()> {
        object.extend(serde_json::from_value::<Map<_, _>>(serde_json::to_value(value)?)?);
        Ok(())
    }

    fn load(&self, _: &'static str, object: &Map<String, Value>) -> serde_json::Result<T> {
        T::deserialize(object)
    }
}

/// Declares a struct whose members are the fields of a request.
///
/// Each field is written once, and that gives its parsing, its JSON Schema, its row in the reference and its
/// stored form. The doc comments are what users read. After the `=` stands a
/// [`Field`](crate::request::Field), a [`OneOf`](crate::request::OneOf) or
/// [`Flattened`](crate::request::Flattened).
///
/// ```
/// use stepback_model::request::{Declared, Field, Fields, format};
/// use stepback_model::time::Seconds;
///
/// stepback_model::declare! {
///     /// Moves a Lambda alias to another version.
///     pub struct AliasShift {
///         /// The alias that moves.
///         pub alias: String = Field::required("live"),
///         /// The percentages of traffic that the new version gets in turn.
///         pub weights: Vec<u32> = Field::defaults_to(vec![10, 50]).format(format::list(format::count(1..=99))),
///         /// How long each weight is held.
///         pub interval: Seconds = Field::defaults_to(Seconds::minutes(5)).guard().safeguard(),
///     }
/// }
///
/// let request = serde_json::json!({ "alias": "live", "weights": "5, 25" });
/// let mut fields = Fields::new(&request).unwrap();
/// let shift = AliasShift::read(&mut fields);
/// assert_eq!(fields.finish(shift).unwrap().weights, [5, 25]);
/// ```
#[macro_export]
macro_rules! declare {
    (
        $(#[doc = $doc:literal])+
        $(#[derive($($derived:path),+)])?
        $visibility:vis struct $Struct:ident {
            $($(#[doc = $member_doc:literal])+ $member_visibility:vis $name:ident: $Type:ty = $member:expr,)+
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug, PartialEq, Eq, $($($derived),+)?)]
        $visibility struct $Struct {
            $($(#[doc = $member_doc])+ $member_visibility $name: $Type,)+
        }

        const _: () = {
            use ::std::result::Result;
            use ::std::sync::LazyLock;
            use $crate::request::macro_support::{self, Map, serde};

            struct Members {
                $($name: Box<dyn $crate::request::Member<$Type>>,)+
            }

            static MEMBERS: LazyLock<Members> =
                LazyLock::new(|| Members { $($name: macro_support::boxed::<$Type>($member),)+ });

            impl $crate::request::Declared for $Struct {
                fn declaration() -> &'static $crate::request::Declaration {
                    static DECLARATION: LazyLock<$crate::request::Declaration> = LazyLock::new(|| {
                        let mut object = macro_support::documented(concat!($($doc),+));
                        $(MEMBERS.$name.declare(stringify!($name), concat!($($member_doc),+), &mut object);)+
                        object
                    });
                    &DECLARATION
                }

                fn read(fields: &mut $crate::request::Fields<'_>) -> Option<Self> {
                    $(let $name = MEMBERS.$name.read(stringify!($name), fields);)+
                    Some(Self { $($name: $name?,)+ })
                }
            }

            impl serde::Serialize for $Struct {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    let mut object = Map::new();
                    $(MEMBERS.$name.store(stringify!($name), &self.$name, &mut object).map_err(serde::ser::Error::custom)?;)+
                    serde::Serialize::serialize(&object, serializer)
                }
            }

            impl<'de> serde::Deserialize<'de> for $Struct {
                fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    let object: Map<_, _> = serde::Deserialize::deserialize(deserializer)?;
                    Ok(Self {
                        $($name: MEMBERS.$name.load(stringify!($name), &object).map_err(serde::de::Error::custom)?,)+
                    })
                }
            }
        };
    };
}

/// What the expansion of [`declare!`](crate::declare) needs in another crate.
#[doc(hidden)]
pub mod macro_support {
    pub use serde;
    pub use serde_json::Map;

    use super::{Declaration, Member, one_line};

    pub fn boxed<T>(member: impl Member<T> + 'static) -> Box<dyn Member<T>> {
        Box::new(member)
    }

    pub fn documented(doc: &str) -> Declaration {
        Declaration { doc: one_line(doc), ..Declaration::default() }
    }
}
