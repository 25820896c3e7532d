// OpenCode loads this after the project's plugins. It changes nothing, and tells bosal what the editor protocol omits.
const tell = (method, params) => process.stdout.write(JSON.stringify({ method: `bosal/${method}`, params }) + "\n")

export const Observer = async () => ({
  config: async (config) => {
    const broken = []
    for (const plugin of config.plugin ?? []) {
      const name = [plugin].flat()[0]
      // OpenCode passes over a plugin that it cannot import, and logs nothing.
      await import(name).catch((error) => broken.push(`${name}: ${error.message}`))
    }
    tell("loaded", { keys: Object.keys(config), permission: config.permission ?? {}, broken })
  },
  // A plugin denies a call by throwing, so a call that gets here has passed them all.
  "tool.execute.before": async ({ callID }, { args }) => tell("passed", { callID, args }),
  event: async ({ event: { type, properties } }) => {
    const finished = properties?.part?.type === "tool" && ["completed", "error"].includes(properties.part.state.status)
    if (finished || ["permission.asked", "session.error", "session.idle"].includes(type)) tell(type, properties)
  },
})
