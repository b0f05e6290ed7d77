//! Messages that name settings, in a form that lets a host use the names that its users know.

use std::fmt;

/// A setting that a [`Message`] names, because it would help. It displays as the library calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Setting {
    /// `Reader::time_column`: the column of a table that holds the times.
    TimeColumn,
    /// `Reader::value_column`: the column that holds the values.
    ValueColumn,
    /// `Reader::name_column`: the column that holds the metrics' names.
    NameColumn,
    /// `Reader::label_column`: a column or partition that is a label.
    LabelColumn,
    /// `Reader::ignore_column`: a column or partition that is not read.
    IgnoreColumn,
    /// `Reader::epoch_unit`: what times written as numbers count.
    EpochUnit,
    /// `Reader::date_order`: whether a date starts with the day or the month.
    DateOrder,
    /// `Reader::decimal_mark`: what comes before a number's fraction.
    DecimalMark,
    /// `Reader::keep_nan`: whether the NaNs of a dump are values.
    KeepNan,
    /// `Reader::memory_budget`: the most that a file may decode to.
    InputMemory,
    /// `Writer::name`: the metric name for series that have none.
    OutputName,
    /// The last time of a query's grid, or of a backfill.
    End,
    /// The first time of a query's grid, or of a backfill.
    Start,
    /// `Converter::lossless`: whether to keep what the database that imports the output would refuse.
    Lossless,
    /// `TsdbWriter::allow_live`: whether blocks may go into a server's data directory.
    AllowLive,
    /// `TsdbWriter::allow_recent`: whether blocks may reach into the last three hours.
    AllowRecent,
    /// `TsdbWriter::block_duration_ms`: the time that one block covers.
    BlockDuration,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimeColumn => "`Reader::time_column`",
            Self::ValueColumn => "`Reader::value_column`",
            Self::NameColumn => "`Reader::name_column`",
            Self::LabelColumn => "`Reader::label_column`",
            Self::IgnoreColumn => "`Reader::ignore_column`",
            Self::EpochUnit => "`Reader::epoch_unit`",
            Self::DateOrder => "`Reader::date_order`",
            Self::DecimalMark => "`Reader::decimal_mark`",
            Self::KeepNan => "`Reader::keep_nan`",
            Self::InputMemory => "`Reader::memory_budget`",
            Self::OutputName => "`Writer::name`",
            Self::End => "the end",
            Self::Start => "the start",
            Self::Lossless => "`Converter::lossless`",
            Self::AllowLive => "`TsdbWriter::allow_live`",
            Self::AllowRecent => "`TsdbWriter::allow_recent`",
            Self::BlockDuration => "`TsdbWriter::block_duration_ms`",
        })
    }
}

/// The text of an error, a note or a warning, in which each [`Setting`] that it names is typed.
///
/// It displays with the library's names for them. A host whose users know a setting as a flag or a
/// keyword argument shows it through [`with_names`](Self::with_names).
///
/// ```
/// # #[cfg(feature = "io")] {
/// use windrow::Setting;
///
/// let file = tempfile::NamedTempFile::new()?;
/// std::fs::write(&file, "time,up\n01/02/2024,1\n")?;
/// let message = windrow::io::Reader::new().read([&file]).unwrap_err().message();
/// assert!(message.settings().eq([Setting::DateOrder]));
/// assert!(message.to_string().ends_with("say which with `Reader::date_order`"));
/// assert!(message.with_names(|_| Some("dayfirst=")).ends_with("say which with dayfirst="));
/// # }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Message(Vec<MessagePart>);

#[derive(Clone, Debug)]
enum MessagePart {
    Text(String),
    /// A setting, and the value to give it if the message suggests one.
    Setting(Setting, Option<String>),
}

impl Message {
    /// The settings that it names, in the order in which it names them.
    pub fn settings(&self) -> impl Iterator<Item = Setting> {
        self.0.iter().filter_map(|part| match part {
            MessagePart::Text(_) => None,
            MessagePart::Setting(setting, _) => Some(*setting),
        })
    }

    /// The text, with each setting called what `name` says. For `None` the library's name stays.
    ///
    /// A value that the message suggests follows the host's name after a space.
    pub fn with_names<'a>(&self, name: impl Fn(Setting) -> Option<&'a str>) -> String {
        let spell = |part: &MessagePart| match part {
            MessagePart::Text(text) => text.clone(),
            MessagePart::Setting(setting, value) => match (name(*setting), value) {
                (Some(name), None) => name.to_owned(),
                (Some(name), Some(value)) => format!("{name} {value}"),
                (None, None) => setting.to_string(),
                (None, Some(value)) => format!("{setting} set to {value}"),
            },
        };
        self.0.iter().map(spell).collect()
    }

    /// This message followed by `more`, whose settings stay typed.
    pub(crate) fn and(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

#[cfg_attr(not(feature = "io"), allow(dead_code, reason = "only files have settings to name"))]
impl Message {
    /// `text` followed by the name of `setting`.
    pub(crate) fn naming(text: impl Into<Self>, setting: Setting) -> Self {
        text.into().and(Self(vec![MessagePart::Setting(setting, None)]))
    }

    /// `text` followed by the name of `setting` and the `value` to give it.
    pub(crate) fn suggesting(text: impl Into<Self>, setting: Setting, value: impl fmt::Display) -> Self {
        text.into().and(Self(vec![MessagePart::Setting(setting, Some(value.to_string()))]))
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self(vec![MessagePart::Text(text)])
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.with_names(|_| None))
    }
}
