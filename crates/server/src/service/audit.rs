//! Who did what.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::access::{Call, Within};
use crate::error::{Error, Result};
use crate::store::{AuditEvent, Page, Paged, Sql, sql};

const NEWEST_FIRST: &str = "created_at DESC, id";

pub(crate) struct Filter<'a> {
    /// The actor's id or whole name.
    pub(crate) person: Option<&'a str>,
    /// The subject's id, or part of a name in the line's detail.
    pub(crate) object: Option<&'a str>,
    /// Part of the action.
    pub(crate) action: Option<&'a str>,
    /// The first day and the last, in UTC.
    pub(crate) from: Option<&'a str>,
    pub(crate) to: Option<&'a str>,
}

pub(crate) async fn of_organization(
    call: &Call,
    within: &Within,
    filter: Filter<'_>,
    page: Page,
) -> Result<Paged<AuditEvent>> {
    within.permissions.require_owner()?;
    let matching = filter.narrow(sql!("WHERE organization_id = ?", within.organization.id))?;
    call.db().page(matching, NEWEST_FIRST, page).await
}

/// Sign-ins, users, their tokens, and deleted organizations.
pub(crate) async fn of_server(call: &Call, filter: Filter<'_>, page: Page) -> Result<Paged<AuditEvent>> {
    call.require_administrator()?;
    call.db().page(filter.narrow(sql!("WHERE organization_id IS NULL"))?, NEWEST_FIRST, page).await
}

impl<'a> Filter<'a> {
    /// `get` gives what was asked for under a field's name.
    pub(crate) fn read(get: impl Fn(&str) -> Option<&'a str>) -> Self {
        let [person, object, action, from, to] =
            ["person", "object", "action", "from", "to"].map(|name| get(name).map(str::trim));
        Self { person, object, action, from, to }
    }

    pub(crate) fn is_empty(&self) -> bool {
        [self.person, self.object, self.action, self.from, self.to].iter().all(Option::is_none)
    }

    fn narrow(&self, lines: Sql) -> Result<Sql> {
        let by = |person: &str| sql!("(actor_id = ? OR lower(actor_name) = ?)", person, person.to_lowercase());
        let on = |object: &str| {
            sql!("(subject_id = ? OR", object).then(Sql::containing("lower(detail)", object)).then(sql!(")"))
        };
        let start = self.from.map(|day| hours_into(day, 0)).transpose()?;
        let end = self.to.map(|day| hours_into(day, 24)).transpose()?;
        Ok(lines
            .and(self.person.map(by))
            .and(self.object.map(on))
            .and(self.action.map(|action| Sql::containing("action", action)))
            .and(start.map(|start| sql!("created_at >= ?", start)))
            .and(end.map(|end| sql!("created_at < ?", end))))
    }
}

fn hours_into(day: &str, hours: i64) -> Result<Timestamp> {
    let midnight = day.parse::<Date>().and_then(|date| date.to_zoned(TimeZone::UTC));
    let time = midnight.and_then(|midnight| midnight.timestamp().checked_add(SignedDuration::from_hours(hours)));
    time.map_err(|_| Error::invalid(format!("{day:?} is not a date such as 2030-01-31.")))
}
