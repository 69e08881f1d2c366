//! Inventory variables that nothing in the project can read.

use super::misspelt::is_slip_for;
use crate::error::{Error, Result, near_names};
use crate::inspect::check::project_names::ProjectNames;
use crate::inspect::check::{CheckedProject, Code, Findings, UsedLayer};
use crate::inspect::refs::{Index, Known};
use crate::inspect::{is_of_group, is_of_host, origin_of};
use crate::layer::Dialect;

/// What Ansible and its own plugins read, each without `ansible_`.
const READ_BY_ANSIBLE: &str = "admin_users async_dir become become_exe become_flags become_method \
    become_pass become_password become_user common_remote_group connection control_path \
    control_path_dir deprecation_warnings doas_exe doas_flags doas_pass doas_user docker_host \
    docker_user facts_modules group_priority host host_key_checking interpreter_python_fallback \
    lxc_host lxd_host managed module_compression network_os no_target_syslog password pipelining \
    port private_key private_key_file private_key_passphrase python_interpreter remote_tmp \
    runas_flags runas_pass runas_user scp_executable scp_extra_args scp_if_ssh sftp_batch_mode \
    sftp_executable sftp_extra_args shell_allow_world_readable_temp shell_executable shell_type \
    ssh_args ssh_common_args ssh_executable ssh_extra_args ssh_host ssh_host_key_checking ssh_pass \
    ssh_password ssh_password_mechanism ssh_pipelining ssh_pkcs11_provider ssh_port \
    ssh_private_key ssh_private_key_file ssh_private_key_passphrase ssh_retries ssh_timeout \
    ssh_transfer_method ssh_use_tty ssh_user ssh_verbosity sshpass_prompt su_exe su_flags su_pass \
    su_prompt_l10n su_user sudo_chdir sudo_exe sudo_flags sudo_pass sudo_user syslog_facility \
    system_tmpdirs target_log_info timeout user winrm_host winrm_pass winrm_password winrm_path \
    winrm_port winrm_scheme winrm_transport winrm_user";

pub(super) fn find(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    if project.snapshot.inventory().dialect() != Dialect::Ansible {
        return Ok(());
    }
    let Some(playbook) = &project.playbook else { return misspelt_settings(project, findings) };
    let (index, names) = (playbook.index, playbook.names);
    // Where any name could be read, only a likely typing error is worth a warning.
    let is_open = playbook.has_gaps
        || index
            .references
            .iter()
            .any(|it| !it.is_definition && it.is_any_name() && playbook.walked.reaches(it.origin));
    report_each(project, findings, |name| {
        if names.is_used(name) || index.words.contains(name) {
            return None;
        }
        let problem = Error::invalid(format!("nothing reads '{name}'"));
        if let Some(meant) = setting_meant_by(name) {
            return Some(problem.with_hint(format!("did you mean '{meant}'?")));
        }
        let used = names.uses.keys();
        if name.starts_with("ansible_") {
            // A collection's plugin may read it.
            None
        } else if !is_open {
            Some(problem.suggesting(name, used))
        } else {
            let meant = used.filter(|used| is_slip_for(name, used)).min()?;
            Some(problem.with_hint(format!("did you mean '{meant}'?")))
        }
    });
    Ok(())
}

/// Without a playbook the project's files are read only if there is a suspect.
fn misspelt_settings(project: &CheckedProject, findings: &mut Findings) -> Result<()> {
    let mut names = project.layers.iter().flat_map(|used| used.layer.vars.names());
    if !names.any(|name| setting_meant_by(name).is_some()) {
        return Ok(());
    }
    let index = Index::build(project.snapshot, &Known::default())?;
    let names = ProjectNames::new(&index);
    report_each(project, findings, |name| {
        let meant = setting_meant_by(name)?;
        if names.is_used(name) {
            return None;
        }
        let problem = Error::invalid(format!("nothing reads '{name}'"));
        Some(problem.with_hint(format!("did you mean '{meant}'?")))
    });
    Ok(())
}

/// Asks `problem_of` once for each name that the inventory sets.
fn report_each(
    project: &CheckedProject,
    findings: &mut Findings,
    problem_of: impl Fn(&str) -> Option<Error>,
) {
    let mut problems = foldhash::HashMap::default();
    for UsedLayer { layer, hosts } in project.layers {
        if !is_of_group(layer.rank) && !is_of_host(layer.rank) {
            continue;
        }
        for (key, value) in layer.vars.iter() {
            let origin = origin_of(key, value);
            if let Some(name) = key.as_str()
                && origin.line().is_some()
                && !key.is_secret()
                && let Some(problem) = problems.entry(name).or_insert_with(|| problem_of(name))
            {
                findings.add(Code::Unused, problem.clone().at(origin).in_variable(name), hosts);
            }
        }
    }
}

/// The connection variable that `name` is a slip for.
fn setting_meant_by(name: &str) -> Option<String> {
    let (prefix, rest) = name.split_once('_')?;
    let settings = || READ_BY_ANSIBLE.split(' ');
    if prefix != "ansible" {
        let is_slip = is_slip_for(prefix, "ansible") && settings().any(|known| known == rest);
        return if is_slip { Some(format!("ansible_{rest}")) } else { None };
    }
    if settings().any(|known| known == rest) {
        return None;
    }
    // Other plugins have options that are named like these, as `ansible_psrp_port` is.
    let meant = near_names(rest, settings()).into_iter().find(|known| is_slip_for(rest, known))?;
    Some(format!("ansible_{meant}"))
}
