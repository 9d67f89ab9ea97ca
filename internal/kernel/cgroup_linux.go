package kernel

import (
	"path"
	"slices"
	"strings"
	"sync"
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
		for _, m := range freezerMounts() {
			below, visible := strings.CutPrefix(group+"/", strings.TrimSuffix(m.root, "/")+"/")
			switch at := path.Join(m.point, below); {
			case !visible || strings.HasPrefix(below, "../"):
			case m.unified && controllers == "" && strings.Contains(readText(at+"/cgroup.events"), "frozen 1"),
				!m.unified && hasFreezer(controllers) && readText(at+"/freezer.state") == "FROZEN\n":
				return true
			}
		}
	}
	return false
}

// A cgroupMount shows the cgroup root, and those below it, at point.
type cgroupMount struct {
	root, point string
	unified     bool
}

var freezerMounts = sync.OnceValue(func() (mounts []cgroupMount) {
	for line := range strings.Lines(readText("/proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, fs := strings.Fields(before), strings.Fields(after)
		if len(mount) > 4 && len(fs) > 2 && (fs[0] == "cgroup2" || fs[0] == "cgroup" && hasFreezer(fs[2])) {
			mounts = append(mounts, cgroupMount{mount[3], mount[4], fs[0] == "cgroup2"})
		}
	}
	return mounts
})

func hasFreezer(list string) bool { return slices.Contains(strings.Split(list, ","), "freezer") }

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
