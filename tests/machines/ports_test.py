"""Which network ports `assay check` judges, and how."""

import shutil
import signal
from dataclasses import replace

from harness import MachineTest, compute_adapters
from profiles import CLOUD_EFA, GB200_NVL72, GH200, HGX_A100, HGX_B200, HGX_H100, WORKSTATION, Place, Port
from simulation import write_files


class Ports(MachineTest):
    def test_a_dead_fabric_fails_whatever_else_is_up(self):
        roce = replace(HGX_H100, ports=[replace(port, layer="Ethernet") for port in HGX_H100.ports])
        for machine in (HGX_H100, HGX_B200, CLOUD_EFA, GH200, roce):
            node = self.simulate(machine)
            node.take_down(*compute_adapters(machine))
            (finding,) = self.check(node)
            self.assertRegex(finding, r"^fail node \[0\]: no \w+ port is active \(")
            self.assertIn(machine.ports[0].adapter, finding)
        self.assertEqual(self.check(node, "--expect-ports", "0"), [])

    def test_a_bad_port_is_named_without_peers(self):
        for plant, finding in (
            (lambda node: node.take_down("mlx5_4"), "fail node [0]: port mlx5_4:1 is down"),
            (
                lambda node: node.set_port("mlx5_4", state="2: INIT"),
                "fail node [0]: port mlx5_4:1 has a link, but no subnet manager has made it active",
            ),
            (
                lambda node: node.set_port("mlx5_4", rate="200 Gb/sec (2X NDR)"),
                "fail node [0]: port mlx5_4:1 runs at 200 Gb/s, and the others at 400",
            ),
            (
                lambda node: node.set_counters("mlx5_4", link_downed=255, symbol_error=65535),
                "warn node [0]: port mlx5_4:1 has lost its link 255 times and had 65535 symbol errors",
            ),
            (
                lambda node: write_files(node.adapter("mlx5_4") / "device", current_link_width=8),
                "warn node [0]: the PCIe link of port mlx5_4:1 is x8, of x16",
            ),
        ):
            node = self.simulate(HGX_H100)
            plant(node)
            self.assertEqual(self.check(node), [finding])

    def test_a_counter_at_its_limit_warns(self):
        node = self.simulate(HGX_H100)
        node.set_counters("mlx5_4", port_rcv_errors=65535, link_error_recovery=254)
        (finding,) = self.check(node)
        self.assertIn("warn node [0]: port_rcv_errors of port mlx5_4:1 has reached its limit of 65535", finding)

    def test_an_ethernet_port_counts_the_losses_of_its_carrier(self):
        node = self.simulate(replace(HGX_A100, ports=[replace(port, layer="Ethernet") for port in HGX_A100.ports]))
        node.take_down(*compute_adapters(HGX_A100)[4:])
        for number, losses in ((0, 21), (4, 1), (5, 2)):
            write_files(node.adapter(f"mlx5_ib{number}") / "device/net/eth", carrier_down_count=losses)
        findings = self.check(node)
        self.assertIn("warn node [0]: port mlx5_ib0:1 has lost its link 20 times and had 0 symbol errors", findings)
        self.assertIn("warn node [0]: port mlx5_ib4:1 is down", findings)
        self.assertIn("fail node [0]: port mlx5_ib5:1 is down", findings)

    def test_a_slow_majority_of_ports_is_named(self):
        node = self.simulate(HGX_A100)
        for adapter in compute_adapters(HGX_A100)[:5]:
            node.set_port(adapter, rate="10 Gb/sec (4X SDR)")
        (finding,) = self.check(node, "--expect-ports", "8")
        self.assertRegex(finding, r"^warn node \[0\]: most ports run at 10 Gb/s \(mlx5_ib0:1, .* mlx5_ib7:1 at 200$")

    def test_half_the_ports_may_be_uncabled(self):
        node = self.simulate(HGX_A100)
        node.take_down(*compute_adapters(HGX_A100)[4:])
        self.assertEqual(self.check(node), [f"warn node [0]: port mlx5_ib{i}:1 is down" for i in range(4, 8)])
        self.assertEqual(self.check(node, "--expect-ports", "4"), [])
        self.assertEqual(self.check(node, NCCL_IB_HCA="^=mlx5_ib4,mlx5_ib5:1,mlx5_ib6,mlx5_ib7"), [])
        (finding,) = self.check(node, "--expect-ports", "8")
        self.assertIn("fail node [0]: --expect-ports is 8, but it has 4 active at full rate; down or slow: ", finding)

    def test_half_the_cards_with_two_ports_may_be_uncabled(self):
        ports = [Port(f"ib{i}", Place(f"0000:4{i // 2}:00.{i % 2}"), 400, active=i == 0) for i in range(4)]
        node = self.simulate(replace(GB200_NVL72, ports=ports))
        self.assertEqual(self.check(node), [f"warn node [0]: port ib{i}:1 is down" for i in (2, 3)])

    def test_more_than_half_the_ports_are_not_spare(self):
        node = self.simulate(HGX_A100)
        node.take_down(*compute_adapters(HGX_A100)[1:])
        self.assertEqual(self.check(node), [f"fail node [0]: port mlx5_ib{i}:1 is down" for i in range(1, 8)])

    def test_nccl_ib_hca_may_give_rails_and_turns_no_rule_off_by_naming_nothing(self):
        node = self.simulate(HGX_H100)
        rails = ",".join(f"{name}:{'1' * (at % 2)}:{at}" for at, name in enumerate(compute_adapters(HGX_H100)))
        self.assertEqual(self.check(node, "--expect-ports", "8", NCCL_IB_HCA="=" + rails), [])
        node.take_down("mlx5_4")
        for setting in ("=" + rails, "ibp"):
            self.assertEqual(self.check(node, NCCL_IB_HCA=setting), ["fail node [0]: port mlx5_4:1 is down"])

    def test_a_card_with_another_part_number_counts_only_in_the_place_of_one(self):
        node = self.simulate(HGX_H100)
        write_files(node.adapter("mlx5_4"), board_id="newer")
        self.assertEqual(self.check(node, "--expect-ports", "8"), [])
        node.take_down("mlx5_4")
        node.set_counters("mlx5_4", link_downed=1)
        self.assertEqual(self.check(node), ["fail node [0]: port mlx5_4:1 is down"])
        for cards, switch in ((8, "9"), (4, "7"), (7, "0"), (7, "")):
            storage = Port("storage", Place("0000:01:00.0", 0, switch), 400, part="storage")
            node = self.simulate(replace(HGX_H100, ports=[*HGX_H100.ports[:cards], storage]))
            self.assertIn(f"it has {cards} active", self.check(node, "--expect-ports", "9")[0])

    def test_ethernet_does_not_stand_in_for_infiniband_that_broke(self):
        ethernet = [Port(f"eth{i}", Place(f"0000:4{i}:00.0"), 25, "Ethernet", "storage") for i in range(2)]
        node = self.simulate(replace(GH200, ports=GH200.ports + ethernet))
        node.set_port("mlx5_0", rate="10 Gb/sec (4X SDR)")
        self.assertEqual(self.check(node), ["warn node [0]: its ports run at only 10 Gb/s (mlx5_0:1)"])
        node.take_down("mlx5_0")
        node.set_counters("mlx5_0", link_downed=3)
        self.assertRegex(self.check(node)[0], r"^fail node \[0\]: no InfiniBand port is active")

    def test_a_pattern_in_nccl_ib_hca_does_not_make_storage_ports_count(self):
        node = self.simulate(replace(HGX_H100, ports=HGX_H100.ports[4:]))
        self.assertEqual(self.check(node, NCCL_IB_HCA="mlx5"), [])
        node.take_down(*compute_adapters(HGX_H100)[4:])
        for pattern in ("mlx5", "^mlx5_2"):
            self.assertRegex(self.check(node, NCCL_IB_HCA=pattern)[0], r"^fail node \[0\]: no InfiniBand port")
        self.assertEqual(self.check(node, NCCL_IB_HCA="mlx5_7"), [])

    def test_storage_ports_do_not_make_up_for_a_card_that_is_gone(self):
        nodes = [self.simulate(HGX_H100) for _ in range(3)]
        shutil.rmtree(nodes[2].adapter("mlx5_9"))
        self.assertEqual(
            self.check(nodes[2], "--expect-ports", "8"),
            ["fail node [0]: --expect-ports is 8, but it has 7 active at full rate"],
        )
        self.assertEqual(self.check(nodes), ["fail node [2]: its active ports carry 2800 Gb/s, and its peers' 3200"])

    def test_a_node_without_gpudirect_fails_among_peers_that_have_it(self):
        nodes = [self.simulate(CLOUD_EFA) for _ in range(2)]
        (nodes[0].root / "sys/module/efa_nv_peermem").rmdir()
        failure, warning = self.check(nodes)
        self.assertEqual(failure, "fail node [0]: it has no GPUDirect RDMA, but its peers do")
        self.assertIn("warn node [0]: it has no GPUDirect RDMA", warning)

    def test_a_link_that_flaps_fails_a_burn_in(self):
        node = self.simulate(HGX_H100)
        burn = self.start(node, "burn", "--duration", "10", "--only", "gemm-fp32,sensors")
        self.assertIn("so far PASS", burn.stdout.readline())
        node.set_counters("mlx5_3", link_downed=1)
        burn.send_signal(signal.SIGTERM)
        self.assertEqual(
            self.findings(self.finish(burn)["burn"]), ["fail node [0]: port mlx5_3:1 lost its link during the run"]
        )

    def test_the_network_mode_names_the_adapter_of_a_slow_gpu(self):
        node = self.simulate(HGX_H100)
        self.assertEqual(self.findings(self.run_assay(node, "check", "--mode", "network", ranks=2)["check"]), [])
        slow = self.run_assay(node, "check", "--mode", "network", "--min-network", "1e6", ranks=2)
        self.assertRegex(self.findings(slow["check"])[1], r"^fail gpu \[1\]: through mlx5_3:1: .* below the floor")
        self.run_assay(self.simulate(WORKSTATION), "check", "--mode", "network", ranks=2)
        self.assertEqual(self.exit_code, 1)
        self.assertIn("Skipped network: a node has no active RDMA port", self.output)
