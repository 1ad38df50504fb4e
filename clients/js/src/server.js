// Requests to one project of a Jevboard.

const VERSION = "1.1.0";
const MOST_REDIRECTS = 5;

export class Server {
  #base;
  #token;

  constructor(url, project, token, timeout) {
    if (!/^https?:\/\//i.test(url)) throw new TypeError("The url is the Jevboard's, such as https://jevboard.example.");
    if (typeof project !== "string" || !/^[!-~]+$/.test(token?.trim() ?? "")) {
      throw new TypeError("Give the project's slug and a token.");
    }
    this.#base = new URL(`${String(url).replace(/\/+$/, "")}/api/v1/projects/${encodeURIComponent(project)}/`);
    this.#token = token.trim();
    this.timeout = timeout;
  }

  /**
   * Gives a whole response within the timeout, or throws. Redirects are followed by hand, since not every runtime keeps
   * the token from another origin. A POST's is not followed: it would arrive as a GET.
   */
  async request(path, given, body) {
    const signal = AbortSignal.timeout(Math.ceil(this.timeout * 1000));
    const headers = { ...given, "user-agent": `jevboard-client/${VERSION} (js)`, authorization: `Bearer ${this.#token}` };
    let url = new URL(path, this.#base);
    for (let redirects = 0; ; redirects++) {
      if (url.origin !== this.#base.origin) delete headers.authorization;
      const response = await fetch(url, { method: body ? "POST" : "GET", redirect: "manual", signal, headers, body });
      const content = new Uint8Array(await response.arrayBuffer());
      const moved = [301, 302, 303, 307, 308].includes(response.status) && response.headers.get("location");
      if (body || !moved || redirects === MOST_REDIRECTS) {
        return { status: response.status, headers: response.headers, content };
      }
      url = new URL(moved, url);
    }
  }
}

export const textOf = (content) => new TextDecoder().decode(content);

export const described = ({ status, content }) => `the server answered ${status}: ${textOf(content.subarray(0, 200))}`;
