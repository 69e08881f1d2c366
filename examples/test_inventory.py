"""Checks the values of an inventory, without running anything. Run `pytest` on it in the project's folder."""

import ipaddress

import kkvars
import pytest

project = kkvars.Project(".")


@pytest.mark.parametrize("host", project.hosts("control"))
def test_control_plane_opens_its_api_port(host: str) -> None:
    assert project.get(host, "api_port") in project.get(host, "open_ports")


@pytest.mark.parametrize("host", project.hosts())
def test_address_is_outside_the_pod_network(host: str) -> None:
    address = ipaddress.ip_address(project.get(host, "node_ip"))
    assert address not in ipaddress.ip_network(project.get(host, "pod_cidr"))


def test_addresses_differ() -> None:
    addresses = [project.get(host, "node_ip") for host in project.hosts()]
    assert len(set(addresses)) == len(addresses)


def test_no_host_has_a_version_of_its_own() -> None:
    for host in project.hosts():
        assert project.explain(host, "kube_version").definitions[0].owner == "all"


def test_check_finds_nothing() -> None:
    assert project.check() == []
