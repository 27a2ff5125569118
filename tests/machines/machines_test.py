"""`assay check` on simulated machines: each healthy one passes, and each planted fault names its part."""

import os
import shutil
import signal
import struct
import subprocess
import unittest
from dataclasses import replace
from pathlib import Path

from harness import ASSAY, MachineTest, compute_adapters
from profiles import CLOUD_EFA, GB200_NVL72, GH200, HGX_A100, HGX_B200, HGX_H100, MACHINES, Place
from simulation import write_files


class Healthy(MachineTest):
    def test_every_profile_passes(self):
        for name, machine in MACHINES.items():
            with self.subTest(name):
                gpus = len(machine.gpus)
                names = "gpus,state,kernel-log,drift,gemm-fp32,pcie,counters,sensors"
                limits = ("--only", names, "--expect-gpus", str(gpus))
                self.assertEqual(self.check(self.simulate(machine), *limits, ranks=gpus), [])

    def test_only_the_ports_between_gpus_count(self):
        for name, machine in MACHINES.items():
            with self.subTest(name):
                ports = self.run_assay(self.simulate(machine), "info")["inventory"]["nodes"][0]["infiniband"]
                self.assertCountEqual([p["port"][:-2] for p in ports if p["fabric"]], compute_adapters(machine))

    def test_each_gpu_is_given_its_adapter_and_clique(self):
        def gpus(machine):
            return self.run_assay(self.simulate(machine), "info", ranks=3)["inventory"]["gpus"]

        self.assertEqual([gpu["nearest_ports"] for gpu in gpus(HGX_H100)], ["mlx5_0:1", "mlx5_3:1", "mlx5_4:1"])
        self.assertEqual([gpu["nearest_ports"] for gpu in gpus(CLOUD_EFA)], ["rdmap16s27:1"] * 2 + ["rdmap32s27:1"])
        self.assertIn("100 Gb/s, EFA", self.output)
        tray = gpus(GB200_NVL72)[0]
        self.assertEqual((tray["nearest_ports"], tray["nvlink_clique"]), (None, "0" * 31 + "7.32766"))

    def test_grace_is_known_without_the_table_and_without_nvmls_word(self):
        for change in ("GetName = NVIDIA GH900", "GetC2cModeInfoV = !3"):
            node = self.simulate(GH200)
            node.answer(change)
            self.assertEqual(self.check(node), [])

    def test_an_h800_has_only_eight_links_under_any_name(self):
        for model in ("NVIDIA H800", "NVIDIA L20Y"):
            node = self.simulate(replace(HGX_H100, model=model))
            node.answer(*(f"GetNvLinkState {link} = 0" for link in range(8, 18)))
            self.assertEqual(self.check(node), [], model)


class Gpus(MachineTest):
    def test_missing_nvlinks_fail_on_any_board(self):
        for model in ("NVIDIA GB200", "NVIDIA B300 SXM6 AC", "NVIDIA H20", "NVIDIA Z900"):
            node = self.simulate(replace(GB200_NVL72, model=model))
            node.answer(*(f"GetNvLinkState {link} = 0" for link in range(12, 18)))
            self.assertEqual(self.check(node), ["fail gpu [0]: only 12 of its 18 NVLinks are active"], model)

    def test_a_board_without_any_link_fails_but_a_virtual_part_of_one_warns(self):
        for gpus, verdict in ((8, "fail"), (2, "warn")):
            node = self.simulate(replace(HGX_A100, gpus=HGX_A100.gpus[:gpus]))
            node.answer(*(f"GetNvLinkState {link} = 0" for link in range(12)))
            self.assertEqual(self.check(node), [f"{verdict} gpu [0]: none of its 12 NVLinks is active"])

    def test_an_unknown_model_without_any_link_fails_in_a_fabric_or_as_an_sxm_module(self):
        for machine, links in ((replace(HGX_H100, model="Z900"), 18), (replace(HGX_A100, model="Z1-SXM2"), 12)):
            node = self.simulate(machine)
            node.answer(*(f"GetNvLinkState {link} = 0" for link in range(links)))
            self.assertEqual(self.check(node), [f"fail gpu [0]: none of its {links} NVLinks is active"])

    def test_a_node_that_lacks_a_gpu_fails_once_the_burn_ins_are_merged(self):
        nodes = [self.simulate(HGX_H100) for _ in range(2)]
        nodes[1].answer("GetCount = 7")
        files = [str(self.folder / f"{at}.json") for at in range(2)]
        for node, file in zip(nodes, files, strict=True):
            self.run_assay(node, "burn", "--duration", "0.1", "--only", "gpus,bandwidth")
            self.json.rename(file)
        merged = self.run_assay(nodes[0], "burn", "--merge", *files)["burn"]
        self.assertEqual(self.findings(merged), ["fail node [1]: it has 7 GPUs, where its peers have 8"])

    def test_a_fault_of_one_gpu_names_it(self):
        for change, verdict, message in (
            ("GetRemappedRows = 0 400 0 0", "fail", "rows of its memory remapped after uncorrected errors: 400"),
            ("GetRemappedRows = 400 9 0 0", "warn", "rows of its memory remapped after uncorrected errors: 9"),
            ("GetGpuFabricInfo = 2 0 0 0", "fail", "the fabric manager has not registered it with the NVSwitches"),
            ("GetCurrPcieLinkWidth = 1", "fail", "its PCIe link is x1, of x16"),
            ("EventSetWait = 121 | 137 | 160 | 162 | 120 | !10", "fail", "Xid 120: an error in its system processor"),
        ):
            node = self.simulate(HGX_B200)
            node.answer("1: " + change)
            self.assertEqual(self.check(node, ranks=2), [f"{verdict} gpu [1]: {message}"])

    def test_a_node_with_another_vbios_is_named(self):
        nodes = [self.simulate(HGX_H100) for _ in range(3)]
        nodes[1].answer("GetVbiosVersion = 96.00.FF.00.01")
        self.assertEqual(
            self.check(nodes), ["warn gpu [1]: its VBIOS is 96.00.FF.00.01, where its peers have 96.00.DA.00.0C"]
        )


class Passive(MachineTest):
    def passive(self, nodes, *arguments, **options):
        self.result = self.run_assay(nodes, "check", "--mode", "passive", *arguments, **options)
        return self.findings(self.result["check"])

    def report_one_by_one(self, nodes):
        for at, node in enumerate(nodes):
            self.assertEqual(self.passive(node), [])
            text = self.json.read_text().replace(f'"{self.result["ranks"][0]["host"]}"', f'"n{at}"')
            write_files(self.folder / "all", **{f"{at}.json": text})
        metrics = self.folder / "assay.prom"
        return subprocess.check_output([ASSAY, "report", self.folder / "all", "-o", metrics, "--quiet"], text=True)

    def test_one_process_reads_every_gpu_of_a_busy_node(self):
        for name, machine in MACHINES.items():
            with self.subTest(name):
                node = self.simulate(machine)
                node.answer("GetComputeRunningProcesses = 1 2097152", "GetCurrentClocksThrottleReasons = 4")
                self.assertEqual(self.passive(node, "--expect-gpus", str(len(machine.gpus))), [])
                self.assertEqual([r["pci_bus_id"] for r in self.result["ranks"]], [g.address for g in machine.gpus])
                self.assertEqual([test["figures"] for test in self.result["check"]["tests"]], [[]] * 7)

    def test_each_fault_names_its_gpu(self):
        for change, verdict, message in (
            ("GetTotalEccErrors 1 0 = 2", "fail", "uncorrected ECC errors since the driver was loaded: 2"),
            ("GetFieldValues 82 0 = 97", "warn", "its memory reached 97 C, above 95 C"),
            ("GetCurrentClocksThrottleReasons = 128", "warn", "it is being throttled (power_brake)"),
            ("GetFieldValues 214 17 = 1", "warn", "failed NVLink recoveries since the driver was loaded: 1"),
            ("GetPersistenceMode = 0", "warn", "its persistence mode is off, where its peers have on"),
            ("GetHandleByIndex = !15", "fail", "it cannot be read: NVML: GPU is lost"),
        ):
            node = self.simulate(HGX_H100)
            node.answer("5: " + change)
            self.assertEqual(self.passive(node)[0], f"{verdict} gpu [5]: {message}")

    def test_a_gpu_of_another_job_is_left_out_but_a_missing_one_is_not(self):
        node = self.simulate(HGX_H100)
        node.answer("0: GetHandleByIndex = !4")
        self.assertEqual((self.passive(node), len(self.result["ranks"])), ([], 7))
        node.answer("GetCount = 7")
        self.assertRegex(self.passive(node)[0], "^warn node .*: the driver lists 7 of the 8 GPUs on its PCI bus")
        node.answer("Init = !999")
        self.assertRegex(self.passive(node)[0], "^fail .* NVML cannot start")

    def test_a_finding_gives_what_a_return_needs(self):
        node = self.simulate(HGX_H100)
        node.answer("2: GetRemappedRows = 0 1 0 1", "2: GetSerial = 1654", "GetBoardPartNumber = 692-2G520")
        write_files(node.root / "sys/bus/pci/slots/23", address=node.gpu(2).parent.parent.stem)
        self.passive(node, NCCL_DEBUG="WARN")
        self.assertIn("serial 1654, part 692-2G520, slot 23, adapter mlx5_4:1", self.output)
        self.assertEqual(self.result["nccl_environment"]["NCCL_DEBUG"], "WARN")
        node.answer("2: GetModuleId = 4")
        self.passive(node)
        self.assertIn("slot SXM4", self.result["check"]["findings"][0]["identity"])

    def test_the_kernel_log_counts_while_it_is_recent_and_of_this_driver(self):
        node = self.simulate(GB200_NVL72)
        node.log("NVRM: Xid (PCI:0008:01:00): 48, pid=1, an ECC error", 3)
        node.log("NVRM: loading NVIDIA UNIX Open Kernel Module", 2.5)
        node.log("NVRM: Xid (PCI:0008:01:00): 31, pid=1, name=python, MMU Fault")
        node.log("NVRM: Xid (PCI:0009:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 08")
        node.log("NVRM: Xid (PCI:0077:01:00): 79, GPU has fallen off the bus.")
        node.log("nvidia-nvswitch0: SXid (PCI:0000:c2:00.0): 20034, Fatal, Link 28 LTSSM Fault Up")
        node.log("nvidia-nvswitch0: SXid (PCI:0000:c2:00.0): 20034, Severity 1 Engine instance 28")
        node.log("nvidia-nvswitch0: SXid (PCI:0000:c2:00.0): 12028, Non-fatal, Link 32", 0.1)
        self.assertEqual(
            self.passive(node),
            [
                "fail node [0, 1, 2, 3]: SXid 20034: a fatal error, on the NVSwitch at 0000:c2:00.0, logged 2 h ago",
                "fail node [0, 1, 2, 3]: Xid 79: the GPU fell off the bus, on the GPU at 0077:01:00.0, logged 2 h ago",
                "fail gpu [1]: Xid 149: see NVIDIA's catalogue, logged 2 h ago",
                "warn node [0, 1, 2, 3]: SXid 12028: a non-fatal error, on the NVSwitch at 0000:c2:00.0, "
                "logged 6 min ago",
            ],
        )
        self.assertEqual(len(self.check(node, "--only", "kernel-log", ranks=2)), 4)
        self.assertEqual(len(self.passive(node, "--log-window", "1h")), 1)
        (node.root / "dev/kmsg").unlink()
        self.assertEqual(self.passive(node), [])
        self.assertIn("Skipped kernel-log: /dev/kmsg cannot be read", self.output)

    def test_the_kernel_log_names_a_gpu_under_mig_and_can_withdraw_a_request(self):
        node = self.simulate(HGX_H100)
        node.log("NVRM: Xid (PCI:0000:19:00 GPU-I:05): 94, pid=7194, Contained: CE User Channel (0x9)")
        change = "NVRM: Xid (PCI:0000:{}:00): 154, GPU recovery action changed from {} to {}"
        for bus in ("19", "3b"):
            node.log(change.format(bus, "0x0 (None)", "0x1 (GPU Reset Required)"))
        node.log(change.format("19", "0x1 (GPU Reset Required)", "0x0 (None)"))
        self.assertEqual([line[:21] for line in self.passive(node)], ["fail gpu [0]: Xid 94:", "fail gpu [1]: Xid 154"])

    def test_acs_in_a_switch_and_a_translating_iommu_warn_on_bare_metal(self):
        node = self.simulate(HGX_H100)
        # Error reporting, and then ACS with its source validation and redirections.
        config = bytes(256) + struct.pack("<I12xIHH", 0x11010001, 0x0001000D, 0x5F, 0x1D)
        (node.gpu(0).parents[2] / "config").write_bytes(config)
        (node.gpu(1).parent / "config").write_bytes(config)
        (node.gpu(2).parent / "config").write_bytes(config[:-2] + bytes(2))
        write_files(node.gpu(3) / "iommu_group", type="DMA-FQ")
        write_files(node.gpu(4) / "iommu_group", type="identity")
        self.assertEqual(
            [finding.split(", which")[0] for finding in self.passive(node)],
            [
                "warn gpu [1]: ACS is on at its PCIe switch port fffe:3b:00.0",
                "warn gpu [3]: the IOMMU translates its addresses",
            ],
        )
        node.answer("GetVirtualizationMode = 1")
        self.assertEqual(self.passive(node), [])

    def test_a_missing_fabric_manager_is_seen_where_the_hosts_processes_are(self):
        node = self.simulate(HGX_A100)
        write_files(node.root / "proc/driver/nvidia-nvswitch/devices/0000:c2:00.0")
        self.assertEqual(self.passive(node), [])
        write_files(node.root / "proc/2", comm="kthreadd")
        self.assertRegex(self.passive(node)[0], "^fail node .*: it has NVSwitches, but the fabric manager is not")
        write_files(node.root / "proc/900", comm="nv-fabricmanage")
        self.assertEqual(self.passive(node), [])

    def test_a_node_that_drifts_is_named_in_one_launch_and_among_results_of_their_own(self):
        nodes = [self.simulate(GH200) for _ in range(3)]
        nodes[1].answer("SystemGetDriverVersion = 570.86")
        write_files(nodes[2].adapter("mlx5_0"), fw_ver="28.36.1010")
        self.assertEqual(
            self.passive(nodes),
            [
                "warn node [2]: its adapter firmware is 28.36.1010, where its peers have 28.39.1002",
                "warn node [1]: its driver is 570.86, where its peers have 580.178.04",
            ],
        )
        self.assertEqual(self.report_one_by_one(nodes), "With warnings (2 of 3 nodes): n[1-2]\n")
        metrics = (self.folder / "assay.prom").read_text()
        self.assertIn('assay_port_errors_total{host="n0",port="mlx5_0:1",counter="link_downed"} 0', metrics)

    def test_a_node_with_fewer_or_slower_parts_is_named_among_results_of_their_own(self):
        nodes = [self.simulate(HGX_H100) for _ in range(6)] + [self.simulate(replace(HGX_H100, gpus=HGX_H100.gpus[1:]))]
        shutil.rmtree(nodes[3].adapter("mlx5_9"))
        nodes[0].add_port(replace(HGX_H100.ports[0], adapter="ninth", place=Place("0000:01:00.0")))
        nodes[4].answer("GetMaxPcieLinkGeneration = 3")
        write_files(nodes[5].gpu(0) / "iommu_group", type="identity")
        self.assertEqual(self.report_one_by_one(nodes), "With warnings (4 of 7 nodes): n[3-6]\n")


class Growth(MachineTest):
    def test_new_link_errors_count_and_old_ones_do_not(self):
        for change, findings in (
            ("GetPcieReplayCounter = 500 | 505", []),
            ("GetPcieReplayCounter = 500 | 520", ["warn gpu [0]: new PCIe replays: 20"]),
            ("GetFieldValues 161 9 = 7 | 507", ["fail gpu [0]: new NVLink replays: 500"]),
        ):
            node = self.simulate(HGX_H100)
            node.answer(change)
            self.assertEqual(self.check(node, "--only", "counters"), findings)

    def test_new_errors_of_a_port_warn(self):
        node = self.simulate(HGX_H100)
        burn = self.start(node, "burn", "--duration", "10", "--only", "gemm-fp32,sensors")
        burn.stdout.readline()
        node.set_counters("mlx5_3", port_rcv_errors=12)
        burn.send_signal(signal.SIGTERM)
        (finding,) = self.finish(burn)["burn"]["findings"]
        self.assertEqual(finding["message"], "port_rcv_errors of port mlx5_3:1 grew by 12")


class Loads(MachineTest):
    def test_the_loads_of_a_node_measure_and_find_a_flipped_bit(self):
        names = "power-pulse,kernel-to-host,kernel-from-host,node-to-host,cpu-memory,storage,latency,overlap"
        (self.folder / "disk").mkdir()
        words = ("check", "--mode", "medium", "--only", names, "--folder", str(self.folder / "disk"))
        nodes = [self.simulate(GH200) for _ in range(2)]
        tests = self.run_assay(nodes, *words, ranks=2)["check"]["tests"]
        self.assertEqual([(t["verdict"], t["figures"][0]["value"] > 0) for t in tests], [("pass", True)] * 11)
        tests = self.run_assay(nodes, *words, "--inject", "flip", ranks=2)["check"]["tests"]
        self.assertEqual([t["name"] for t in tests if t["verdict"] != "fail"], ["latency-node", "latency-all"])
        self.assertEqual(list((self.folder / "disk").iterdir()), [])

    def test_a_folder_that_cannot_be_written_fails_the_node_and_not_its_gpu(self):
        (finding,) = self.check(self.simulate(GH200), "--only", "storage-write", "--folder", "/proc")
        self.assertIn("fail node [0]: cannot write in /proc", finding)


@unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "it needs two cores")
class Placement(MachineTest):
    def test_ranks_move_to_their_gpus_cores_unless_told_not_to(self):
        cores = sorted(os.sched_getaffinity(0))
        self.addCleanup(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, cores[:2])
        first, second = map(str, cores[:2])
        node = self.simulate(replace(HGX_A100, gpus=HGX_A100.gpus[1:3], cores=[first, second], ports=[]))

        def placed(binding):
            return [rank["cores"] for rank in self.run_assay(node, "info", "--bind", binding, ranks=2)["ranks"]]

        self.assertEqual(placed("gpu"), [second, first])
        self.assertRegex(" ".join(placed("none")), rf"^({first}[-,]{second} ?){{2}}$")

    @unittest.skipUnless(Path("/proc/self/numa_maps").exists(), "the kernel has no NUMA")
    def test_memory_comes_from_the_gpus_numa_node(self):
        burn = self.start(self.simulate(GH200), "burn", "--bind", "gpu", "--duration", "10", "--only", "gemm-fp32")
        burn.stdout.readline()
        policies = Path(f"/proc/{burn.pid}/numa_maps").read_text()
        burn.send_signal(signal.SIGTERM)
        self.finish(burn)
        self.assertIn(" prefer:0 ", policies)
