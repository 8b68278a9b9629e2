"""The keys of stages.yaml, as pydantic models. Their descriptions are what an editor shows."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, model_validator

from tfstage.settings import values
from tfstage.settings.model import Check, OnReplace, RetrySettings

VERSION = 1


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}
        return {} if given is None else given


class Retry(Section):
    attempts: values.Attempts = Field(
        default=RetrySettings.attempts,
        description="Attempts in all, the first included. 1 turns retries off.",
    )
    delay: values.Duration = Field(
        default=RetrySettings.delay, description="The wait before the first retry."
    )
    max_delay: values.Duration = Field(
        default=RetrySettings.max_delay, description="The longest wait between tries."
    )
    transient: list[values.Text] = Field(default=[], description="Retry errors that hold one of these texts.")
    permanent: list[values.Text] = Field(
        default=[], description="Never retry errors that hold one of these texts."
    )


class Ready(Section):
    command: list[values.Scalar] = Field(
        default=[], description="A program and its arguments, run until it exits 0."
    )
    url: values.Url = Field(default="", description="A URL, requested until it answers.")
    timeout: values.Timeout = Field(default=Check.timeout, description="How long to keep trying.")

    @model_validator(mode="after")
    def _one_way_to_check(self) -> Self:
        if bool(self.command and self.command[0]) == bool(self.url):
            raise ValueError("Give either `command` or `url`.")
        return self


class BeforeDestroy(Section):
    command: list[values.Scalar] = Field(
        default=[], description="A program and its arguments. It must exit 0."
    )
    timeout: values.Timeout = Field(default=600.0, description="How long it may take.")

    @model_validator(mode="after")
    def _has_a_command(self) -> Self:
        if not (self.command and self.command[0]):
            raise ValueError("Give a `command`.")
        return self


class Host(Section):
    providers: list[values.Provider] = Field(
        default=[], description="Providers that connect to this host although no reference shows it."
    )
    rerun: list[values.AddressText] = Field(
        default=[], description="Resources to run again when this host is lost."
    )
    keep: list[values.AddressText] = Field(
        default=[], description="Resources not to run again when it is lost."
    )
    on_replace: OnReplace | None = Field(
        default=None, description="What happens when a plan replaces this host."
    )
    ready: Ready | None = Field(default=None, description="How to tell that this host answers.")
    before_destroy: BeforeDestroy | None = Field(
        default=None, description="Runs before this host is emptied."
    )


class Root(Section):
    path: values.Text = Field(
        default="", description="Its folder, relative to this file. Default: the root's name."
    )
    var_files: list[values.Text] = Field(
        default=[], description="Variable files, relative to the root's folder."
    )
    workspace: values.Text | None = Field(default=None, description="The workspace to use.")
    backend_config: dict[values.Name, values.Scalar] = Field(
        default={}, description="-backend-config settings for init."
    )
    env: dict[values.Name, values.Scalar] = Field(
        default={}, description="Environment variables for this root."
    )
    needs: list[values.Text] = Field(default=[], description="Roots to apply before this one.")
    lives_in: values.LivesInText | None = Field(
        default=None, description="The root that owns this root's cluster, as ROOT or ROOT:ADDRESS."
    )
    inputs: dict[values.Name, values.InputText] = Field(
        default={}, description="VARIABLE: ROOT.OUTPUT pairs."
    )
    hosts: dict[values.AddressText, Host] = Field(
        default={}, description="This root's hosts, by resource address."
    )


class StagesFile(Section):
    """Optional settings for tfstage."""

    version: Annotated[int, WithJsonSchema({"enum": [VERSION]})] = Field(
        default=VERSION, description="The version of this file's format."
    )
    binary: values.Text | None = Field(default=None, description="The engine: terraform, tofu or a path.")
    retry: Retry = Field(default_factory=Retry, description="Which errors are retried, and how often.")
    hosts: dict[values.AddressText, Host] = Field(
        default={},
        description="Clusters, databases and vaults, by resource address. Not together with `roots`.",
    )
    roots: dict[values.RootName, Root] = Field(
        default={}, description="Several root modules to run as one, by name."
    )
