package kernel

import (
	"strings"
)

// frozen reports whether a process's cgroup, of either version, is frozen.
func frozen(dir string) bool {
	// From another container the cgroup is out of sight, but where the process sleeps is not.
	if at := readText(dir + "/wchan"); at == "do_freezer_trap" || at == "__refrigerator" {
		return true
	}
	for line := range strings.Lines(readText(dir + "/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		if controllers == "" && strings.Contains(readText("/sys/fs/cgroup"+group+"/cgroup.events"), "frozen 1") ||
			controllers == "freezer" && readText("/sys/fs/cgroup/freezer"+group+"/freezer.state") == "FROZEN\n" {
			return true
		}
	}
	return false
}

// trafficClass returns the process's place in the net_cls and net_prio hierarchies of cgroup v1.
func trafficClass(dir string) string {
	var class strings.Builder
	for line := range strings.Lines(readText(dir + "/cgroup")) {
		if strings.Contains(line, "net_cls") || strings.Contains(line, "net_prio") {
			class.WriteString(line)
		}
	}
	return class.String()
}
